"""The back end that compiles each form of an instruction into a small function, its handler.

A handler takes its operands' numbers from a record, does its work for the whole wave, and jumps
to the handler of the next record. So a wave runs with no Python and no decoding.
"""
