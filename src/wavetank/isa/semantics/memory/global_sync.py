"""The global wave sync: barriers and semaphores over all of a process's waves.

A resource has a counter in its low half. Its high half counts the times that it let all go.
"""

from collections.abc import Callable

from wavetank.ir.control import when
from wavetank.ir.operations import join, split
from wavetank.ir.types import u32
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import State, Wave
from wavetank.isa.operands import M0, Operand
from wavetank.isa.registry import opcode
from wavetank.isa.semantics.memory.lds import offsets
from wavetank.isa.semantics.memory.transfers import data_register
from wavetank.isa.semantics.vector.moves import read_first_lane

_VALUE = data_register("addr")
Change = Callable[[Value, Value], tuple[Value, Value]]


def _update(wave: Wave, offset: Operand, change: Change) -> tuple[Value, Value]:
    """Change a resource's counter and round. Return them as they were."""
    resource = wave.read(M0, u32).field(16, 6) + wave.read(offset, u32)
    return split(wave.update_global_sync(resource, lambda both: join(*change(*split(both)))))


def _wait_unless(wave: Wave, passes: Value, round: Value) -> None:
    """A waiting wave notes the next round, and runs the instruction again until that comes."""
    wave.set_state(State.SYNC_ROUND, select(passes, 0, round + 1))
    with when(~passes):
        wave.wait(retry=True)


def _was_released(wave: Wave, round: Value) -> Value:
    awaited = wave.state(State.SYNC_ROUND)
    return (awaited != 0) & (awaited != round + 1)


@opcode(offsets, _VALUE)
def ds_gws_init(wave: Wave, offset: Operand, value: Operand) -> None:
    count = read_first_lane(wave, value)
    _update(wave, offset, lambda _, round: (count, round))


@opcode(offsets, _VALUE)
def ds_gws_barrier(wave: Wave, offset: Operand, value: Operand) -> None:
    """The counter is the number of waves still to come, less one. The last sets it anew."""
    arrives, count = wave.state(State.SYNC_ROUND) == 0, read_first_lane(wave, value)

    def arrive(counter: Value, round: Value) -> tuple[Value, Value]:
        last = arrives & (counter.signed <= 0)
        return select(last, count, counter - arrives.to(u32)), round + last.to(u32)

    counter, round = _update(wave, offset, arrive)
    _wait_unless(wave, arrives & (counter.signed <= 0) | _was_released(wave, round), round)


@opcode(offsets)
def ds_gws_sema_p(wave: Wave, offset: Operand) -> None:
    def takes(counter: Value, round: Value) -> Value:
        return (counter.signed > 0) & ~_was_released(wave, round)

    counter, round = _update(wave, offset, lambda c, r: (c - takes(c, r).to(u32), r))
    _wait_unless(wave, takes(counter, round) | _was_released(wave, round), round)


def _signal(wave: Wave, offset: Operand, count: Value) -> None:
    _update(wave, offset, lambda counter, round: (counter + count, round))


@opcode(offsets)
def ds_gws_sema_v(wave: Wave, offset: Operand) -> None:
    _signal(wave, offset, constant(1, u32))


@opcode(offsets, _VALUE)
def ds_gws_sema_br(wave: Wave, offset: Operand, value: Operand) -> None:
    _signal(wave, offset, read_first_lane(wave, value))


@opcode(offsets)
def ds_gws_sema_release_all(wave: Wave, offset: Operand) -> None:
    _update(wave, offset, lambda counter, round: (counter, round + 1))
