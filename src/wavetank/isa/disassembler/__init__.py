"""Prints instructions as LLVM does, with no need for LLVM's tools."""

from wavetank.isa.disassembler.text import Line, disassemble, listing

__all__ = ["Line", "disassemble", "listing"]
