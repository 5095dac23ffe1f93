"""Runs waves as native code: handlers, memory access and the wave scheduler."""
