"""The order in which an idle GPU's dispatchers will offer work-groups to their compute units."""

from collections import deque
from collections.abc import Iterable, Sequence
from ctypes import addressof
from itertools import islice

from wavetank.timing.gpu import TimedGpu
from wavetank.timing.state import ComputeUnit


def compute_units(gpu: TimedGpu) -> list[ComputeUnit]:
    return list((ComputeUnit * gpu.config.cu.count).from_address(gpu.hardware.model.compute_units))


def read_turns(gpu: TimedGpu) -> list[list[int]]:
    """For each die. The units that are not in its queue join that as a kernel starts."""
    turns: list[list[int]] = [[] for _ in gpu.hardware.dies]
    for die, numbers in zip(gpu.hardware.dies, turns, strict=True):
        address = die.first_candidate
        while address:
            unit = ComputeUnit.from_address(address)
            numbers.append(unit.number)
            address = unit.next_candidate
    for unit in compute_units(gpu):
        if not unit.is_candidate:
            turns[unit.die].append(unit.number)
    return turns


def write_turns(gpu: TimedGpu, numbers: Iterable[int]) -> None:
    """Each die gets its own units in this order."""
    units = compute_units(gpu)
    for unit in units:
        unit.is_candidate = 0
    for die in gpu.hardware.dies:
        die.first_candidate = None
    for number in reversed(list(numbers)):
        unit = units[number % len(units)]
        if not unit.is_candidate:
            die = gpu.hardware.dies[unit.die]
            if not die.first_candidate:
                die.last_candidate = addressof(unit)
            unit.is_candidate, unit.next_candidate = 1, die.first_candidate
            die.first_candidate = addressof(unit)


def take_turns(turns: Sequence[deque[int]], groups: int) -> list[int]:
    """The units that get a grid's work-groups, which go to the dies in turn."""
    units: list[int] = []
    for number, die in enumerate(turns):
        count = len(range(number, groups, len(turns)))
        units += islice(die, min(count, len(die)))
        die.rotate(-(count % len(die)))
    return units
