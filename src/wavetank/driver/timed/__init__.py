"""The driver in timing mode, where the program and the GPUs share one simulated clock."""
