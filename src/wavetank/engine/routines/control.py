"""The routines that find the record for an address, and have it filled in."""

import functools

from wavetank.arithmetic import GOLDEN_RATIO
from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE, WINDOW_BITS
from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.native import load_function
from wavetank.engine.state import CACHED_WINDOWS, Dispatch, Status, WaveState, WorkerState
from wavetank.ir.control import build, call, give, when
from wavetank.ir.memory import View
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value
from wavetank.isa.mode import DECODING_BITS

#: The hardware's program counter has 48 bits, of which the lowest two are 0.
_PC_MASK = (1 << 48) - 4


def _undecoded(frame: Frame) -> None:
    record = frame.record.address
    with when(frame.call("decode", u32, record, frame.pc, frame.wave.mode & DECODING_BITS) == 0):
        frame.fail()
    frame.run(record, executed=0)


def _locate(wave_address: Value, pc: Value) -> None:
    wave = View(WaveState, wave_address)
    worker = View(WorkerState, wave.worker)
    program = View(Dispatch, worker.dispatch).part("plan").program
    pc, mode = pc & _PC_MASK, wave.mode & DECODING_BITS
    key = pc >> WINDOW_BITS << 32 | mode.to(u64)
    window = worker.part("windows", ((key + program) * GOLDEN_RATIO >> 56) % CACHED_WINDOWS)
    with when((window.key != key) | (window.program != program), likely=False):
        window.record_origin = call(worker.part("routines").open_window, u64, pc, mode)
        window.key, window.program = key, program
    wave.record_origin = window.record_origin
    give((window.record_origin + pc * RECORD_BYTES_PER_CODE_BYTE).to(pointer))


@functools.cache
def undecoded_routine() -> int:
    """The handler of a record that is still zero. It has Python decode, and then runs it."""
    return load_function(build_handler(_undecoded))


def _count(frame: Frame) -> None:
    gauge = frame.gauge
    gauge.countdown = left = gauge.countdown - 1
    with when(left <= 0, likely=False):
        frame.call("take_note", u32, frame.record.address)
    frame.run(frame.record.address, executed=0, field="step")


@functools.cache
def counting_routine() -> int:
    """The handler of a record that may become hot. It counts down, and runs the real one."""
    return load_function(build_handler(_count))


def _pause(frame: Frame) -> None:
    frame.leave(Status.READY, frame.record.address, executed=0)


@functools.cache
def pause_routine() -> int:
    """The handler of every record in a stepped program, which returns before the instruction."""
    return load_function(build_handler(_pause))


@functools.cache
def locate_routine() -> int:
    """Takes a wave and an address. Moves the wave to that window, and returns the record."""
    return load_function(build(_locate, pointer, [pointer, u64]))
