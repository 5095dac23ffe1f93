"""The reasons for which an instruction stops its kernel."""

from enum import IntEnum


class FaultKind(IntEnum):
    """Compiled code stores these numbers, with 0 for no fault."""

    MEMORY = 1
    READ_ONLY = 2
    ILLEGAL_INSTRUCTION = 3
    TRAP = 4
    UNSUPPORTED = 5
    INTERNAL = 6


class UnsupportedInstruction(Exception):
    """A valid instruction that wavetank does not execute. The message gives the reason."""
