"""A counter of the vector loads that ask for more than four lines."""

from wavetank.ir.values import Value
from wavetank.timing.instructions import Kind
from wavetank.timing.policies import Instruction


def count(instruction: Instruction) -> Value:
    return (instruction.kind == Kind.VECTOR_LOAD) & (instruction.requests > 4)
