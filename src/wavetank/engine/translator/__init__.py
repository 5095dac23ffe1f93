"""The back end that compiles hot stretches of code, each into one function: a trace.

A trace stands in for the handler of its first instruction. It is made of strips: runs of
instructions that are done for 16 lanes at a time, with their registers in the host's. Whatever does
not fit into a strip, such as a cross-lane or a matrix instruction, is left to its handler.
"""
