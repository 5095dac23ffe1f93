"""Studies of a few kernels in a long program: choosing, sampling, checkpoints and sweeps."""
