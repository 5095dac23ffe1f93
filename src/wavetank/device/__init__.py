"""The GPU as its front ends see it: queues, signals, dispatch and the clock."""
