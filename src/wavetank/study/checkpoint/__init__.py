"""Checkpoints: their file, their recording, and the restoring of a program from one."""
