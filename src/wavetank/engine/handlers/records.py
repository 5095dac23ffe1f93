"""Makes the record for an instruction, and the handler that the record names."""

import functools
from ctypes import sizeof
from typing import NamedTuple

from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.engine.native import load_function
from wavetank.engine.routines.control import undecoded_routine
from wavetank.engine.state import ROW_SIZE, ZERO_REGISTER, Record, WaveState
from wavetank.isa.decoder import decode
from wavetank.isa.machine import Wave
from wavetank.isa.operands import Context, Place, Slot
from wavetank.isa.registry import Form
from wavetank.isa.semantics import bind


class Handler(NamedTuple):
    address: int
    may_leave: bool


class Prepared(NamedTuple):
    """A record, which is the same wherever its instruction is."""

    record: bytes
    may_leave: bool


@functools.cache
def _handler(form: Form, size: int) -> Handler:
    waves = []

    def body(frame: Frame) -> None:
        waves.append(HandlerWave(frame))
        form.emit(waves[0])
        frame.run(frame.next_record)

    return Handler(load_function(build_handler(body, size), "handlers"), waves[0].may_leave)


def _dwords_into_wave(slot: Slot) -> int:
    if slot.register is not None and slot.place is Place.VECTOR:
        return (VGPRS_OFFSET + slot.register * ROW_SIZE) // 4
    return WaveState.sgprs.offset // 4 + (ZERO_REGISTER if slot.register is None else slot.register)


def _prepare(form: Form, slots: list[Slot], size: int) -> Prepared:
    handler = _handler(form, size)
    record = Record(
        handler.address - undecoded_routine(),
        tuple(map(_dwords_into_wave, slots)),
        tuple(slot.constant for slot in slots),
    )
    return Prepared(bytes(record), handler.may_leave)


@functools.lru_cache(maxsize=(16 << 20) // sizeof(Record))
def prepare(code: bytes, context: Context) -> Prepared:
    """The record for one instruction's bytes. Raises if it is illegal or unsupported."""
    return _prepare(*bind(decode(context.target, code), context), len(code))


def _jump_here(wave: Wave) -> None:
    wave.jump(wave.next_pc())


def prepare_detour() -> Prepared:
    """A record that stands for no instruction, and leads to the record that does."""
    return _prepare(Form(_jump_here), [], 0)
