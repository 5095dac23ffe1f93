"""Makes the record for an instruction, and the handler that the record names."""

import functools
from collections.abc import Callable
from ctypes import sizeof
from typing import NamedTuple

import msgpack

from wavetank.engine.code_cache import VersionedEntry, machine_code
from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.engine.native import load_code
from wavetank.engine.routines.control import pause_routine, undecoded_routine
from wavetank.engine.state import ROW_SIZE, ZERO_REGISTER, Record, WaveState
from wavetank.isa.decoder import Instruction, decode
from wavetank.isa.machine import Wave
from wavetank.isa.operands import Context, Place, Slot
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


_handlers: dict[tuple[Form, int, bool], Handler] = {}


def _handler(form: Form, code: bytes, context: Context | None, traced: bool) -> Handler:
    """A form has no name that lasts from run to run, and making its IR takes milliseconds. So the
    cache also has its handler under the first instruction that needed it, which is `code`.
    """
    key = form, len(code), traced
    if (handler := _handlers.get(key)) is None:
        entry = VersionedEntry("forms", repr((code, context, traced)).encode())
        if (content := entry.read()) is None:
            entry.write(content := msgpack.packb(_compile(*key)))
        image, may_leave = msgpack.unpackb(content)
        handler = _handlers[key] = Handler(load_code(image), may_leave)
    return handler


def _compile(form: Form, size: int, traced: bool) -> tuple[bytes, bool]:
    waves = []

    def body(frame: Frame) -> None:
        frame.is_gauged = not traced
        waves.append(HandlerWave(frame))
        form.emit(waves[0])
        frame.run(frame.next_record)

    return machine_code(build_handler(body, size, traced), "handlers"), waves[0].may_leave


def dwords_into_wave(slot: Slot) -> int:
    if slot.register is not None and slot.place is Place.VECTOR:
        return (VGPRS_OFFSET + slot.register * ROW_SIZE) // 4
    return WaveState.sgprs.offset // 4 + (ZERO_REGISTER if slot.register is None else slot.register)


def _record(handler: Handler, slots: list[Slot]) -> Record:
    record = Record(handler=handler.address - undecoded_routine())
    record.registers[: len(slots)] = [dwords_into_wave(slot) for slot in slots]
    record.constants[: len(slots)] = [slot.constant for slot in slots]
    return record


@functools.lru_cache(maxsize=(16 << 20) // sizeof(Record))
def prepare(code: bytes, context: Context, annotate: Annotate | None) -> Prepared:
    """The record for one instruction's bytes. Raises if it is illegal or unsupported."""
    instruction = decode(context.target, code)
    form, slots = bind(instruction, context)
    handler = _handler(form, code, context, annotate is not None)
    record = _record(handler, slots)
    if annotate is not None:
        record.step, record.handler = record.handler, pause_routine() - undecoded_routine()
        record.note[:] = annotate(instruction)
    distance = instruction.branch_distance if handler.may_leave else None
    return Prepared(bytes(record), handler.may_leave, distance)


def _jump_here(wave: Wave) -> None:
    wave.jump(wave.next_pc())


def prepare_detour() -> Prepared:
    """A record that stands for no instruction, and leads to the record that does."""
    return Prepared(
        bytes(_record(_handler(Form(_jump_here), b"", None, False), [])), may_leave=True
    )
