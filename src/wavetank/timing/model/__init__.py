"""The model's compiled code, with one module for each block of the hardware."""
