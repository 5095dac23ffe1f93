"""Writes, compiles and launches the Triton kernels of the operators.

Sizes and strides are arguments, so one kernel serves every shape, and is compiled once.
"""
