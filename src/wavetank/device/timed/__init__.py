"""The device in timing mode: the same queues, with every step taking simulated time."""
