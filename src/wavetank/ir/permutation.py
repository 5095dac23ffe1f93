"""Picks lanes of a vector by indices that are known only when the code runs."""

from wavetank.ir.memory import spilled
from wavetank.ir.operations import concatenate
from wavetank.ir.values import Value


def permute(table: Value, indices: Value) -> Value:
    memory, picks = spilled(table), spilled(indices)
    return concatenate([memory(picks(lane)).broadcast(1) for lane in range(indices.lanes)])
