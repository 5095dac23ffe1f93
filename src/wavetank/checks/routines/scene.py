"""What every routine is called with, and the table through which routines call each other."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntFlag
from typing import NamedTuple

from wavetank.checks.options import NONE, Check, Checking
from wavetank.checks.state import (
    SET_WORDS,
    GroupShadow,
    LaunchShadow,
    Site,
    WaveShadow,
    WorkerShadow,
)
from wavetank.engine.native import load_function
from wavetank.engine.state import WaveState
from wavetank.ir.control import build, call, counting, each_set_bit, give, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import any_lane
from wavetank.ir.types import Type, pointer, u8, u32, u64
from wavetank.ir.values import Value, constant, value_of
from wavetank.isa.operands import EXEC


class Scene:
    """One wave in the middle of one instruction."""

    def __init__(self, checking: Checking, wave: Value) -> None:
        self.checking = checking
        self.wave = View(WaveShadow, wave)

    @property
    def group(self) -> View:
        return View(GroupShadow, self.wave.group)

    @property
    def worker(self) -> View:
        return View(WorkerShadow, self.wave.worker)

    @property
    def launch(self) -> View:
        return View(LaunchShadow, self.worker.launch)

    @property
    def site(self) -> View:
        return View(Site, self.wave.site)

    @property
    def real(self) -> View:
        return View(WaveState, self.wave.real)

    @property
    def exec(self) -> Value:
        return load(self.real.address_of("sgprs", EXEC.slot), u64)

    def plays(self, role: IntFlag) -> Value:
        return has(self.site.role, role)

    def sibling(self, index: Value) -> View:
        launch = self.launch
        offset = launch.waves_offset + index.to(u64) * launch.wave_stride
        return View(WaveShadow, self.group.address + offset)


class Routine(NamedTuple):
    """Calling it emits a call. Its body may return its result, which is otherwise 0."""

    number: int
    body: Callable[..., Value | None]
    parameters: tuple[Type, ...]
    result: Type
    #: It is compiled only if one of these is on.
    needs: Check

    def __call__(self, on: Scene, *arguments: Value | int) -> Value:
        typed = zip(arguments, self.parameters, strict=True)
        values = (value_of(argument, type).to(type) for argument, type in typed)
        return call(self.pointer(on), self.result, on.wave.address, *values)

    def pointer(self, on: Scene) -> Value:
        return on.worker.element("routines", self.number)

    def address(self, checking: Checking) -> int:
        def body(wave: Value, *arguments: Value) -> None:
            result = self.body(Scene(checking, wave), *arguments)
            give(constant(0, self.result) if result is None else result.to(self.result))

        return load_function(build(body, self.result, (pointer, *self.parameters)), "checks")


_ROUTINES: list[Routine] = []


def routine(
    *parameters: Type, result: Type = u32, needs: Check = NONE
) -> Callable[[Callable[..., Value | None]], Routine]:
    def register(body: Callable[..., Value | None]) -> Routine:
        _ROUTINES.append(Routine(len(_ROUTINES), body, parameters, result, needs))
        return _ROUTINES[-1]

    return register


@functools.cache
def routine_table(checking: Checking) -> tuple[int, ...]:
    """The address of each routine by its number, or 0 if these checks do not call it."""
    return tuple(
        it.address(checking) if not it.needs or it.needs in checking else 0 for it in _ROUTINES
    )


def has(flags: Value, wanted: IntFlag) -> Value:
    return flags & int(wanted) != 0


def registers(holder: View, field: str) -> Value:
    """A set of registers, as a vector of words."""
    return load(holder.address_of(field), u64, SET_WORDS)


def overlap(first: Value, second: Value) -> Value:
    return any_lane(first & second != 0)


@contextmanager
def each_register(members: Value) -> Iterator[Value]:
    """Run the body with the bit's number of each register in a set."""
    with counting(SET_WORDS) as word, each_set_bit(members[word]) as bit:
        yield word * 64 + bit


def copy(destination: Value, source: Value, size: int) -> None:
    store(destination, load(source, u8, size))


def clear(start: Value, size: Value) -> None:
    """Zero a multiple of 64 bytes."""
    with when(size != 0), counting(size, 64) as offset:
        store(start + offset, constant(0, u64).broadcast(8))
