"""A reference for the scalar and vector ALUs, in exact arithmetic and apart from the semantics.

It follows AMD's ISA guides for MI200 and MI300. docs/isa.md lists where it follows other sources.
"""
