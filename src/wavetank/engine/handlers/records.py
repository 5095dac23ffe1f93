"""Makes the record for an instruction, and the handler that the record names."""

import functools
from collections.abc import Callable
from ctypes import sizeof
from typing import NamedTuple

from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.engine.native import load_function
from wavetank.engine.routines.control import pause_routine, undecoded_routine
from wavetank.engine.state import ROW_SIZE, ZERO_REGISTER, Record, WaveState
from wavetank.isa.decoder import Instruction, decode
from wavetank.isa.machine import Wave
from wavetank.isa.operands import Context, Place, Slot, sign_extend
from wavetank.isa.registry import Form
from wavetank.isa.semantics import bind

#: Gives the note for an instruction's record. A program that has one is stepped.
Annotate = Callable[[Instruction], bytes]


class Handler(NamedTuple):
    address: int
    may_leave: bool


class Prepared(NamedTuple):
    """A record, which is the same wherever its instruction is."""

    record: bytes
    may_leave: bool
    #: For a branch, the bytes from its own address to its target.
    distance: int | None = None


@functools.cache
def _handler(form: Form, size: int, traced: bool) -> Handler:
    waves = []

    def body(frame: Frame) -> None:
        frame.is_gauged = not traced
        waves.append(HandlerWave(frame))
        form.emit(waves[0])
        frame.run(frame.next_record)

    return Handler(load_function(build_handler(body, size, traced), "handlers"), waves[0].may_leave)


def dwords_into_wave(slot: Slot) -> int:
    if slot.register is not None and slot.place is Place.VECTOR:
        return (VGPRS_OFFSET + slot.register * ROW_SIZE) // 4
    return WaveState.sgprs.offset // 4 + (ZERO_REGISTER if slot.register is None else slot.register)


def _record(handler: Handler, slots: list[Slot]) -> Record:
    return Record(
        handler=handler.address - undecoded_routine(),
        registers=tuple(map(dwords_into_wave, slots)),
        constants=tuple(slot.constant for slot in slots),
    )


@functools.lru_cache(maxsize=(16 << 20) // sizeof(Record))
def prepare(code: bytes, context: Context, annotate: Annotate | None) -> Prepared:
    """The record for one instruction's bytes. Raises if it is illegal or unsupported."""
    instruction = decode(context.target, code)
    form, slots = bind(instruction, context)
    handler = _handler(form, len(code), annotate is not None)
    record = _record(handler, slots)
    if annotate is not None:
        record.step, record.handler = record.handler, pause_routine() - undecoded_routine()
        record.note[:] = annotate(instruction)
    is_branch = handler.may_leave and instruction.name.startswith(("s_branch", "s_cbranch_"))
    dwords = instruction.fields.get("simm16") if is_branch else None
    distance = None if dwords is None else len(code) + 4 * sign_extend(dwords, 16)
    return Prepared(bytes(record), handler.may_leave, distance)


def _jump_here(wave: Wave) -> None:
    wave.jump(wave.next_pc())


def prepare_detour() -> Prepared:
    """A record that stands for no instruction, and leads to the record that does."""
    return Prepared(bytes(_record(_handler(Form(_jump_here), 0, False), [])), may_leave=True)
