"""Picks lanes of a vector by indices that are known only when the code runs."""

from wavetank.ir.memory import gather, stack, store
from wavetank.ir.values import Value


def permute(table: Value, indices: Value) -> Value:
    memory = stack(table.lanes * table.type.size)
    store(memory, table)
    return gather(memory + (indices * table.type.size).signed, table.type)
