"""Brings a program to its checkpoint, without running the kernels before that."""
