"""Which bytes of memory have a value, and which bits of a wave's registers.

Most instructions meet no never-written bit, and cost one look at a set of registers. For the
others, `spread` calls a function that is compiled for their form.
"""

from ctypes import sizeof

from wavetank.checks.geometry import REGISTERS_OFFSET
from wavetank.checks.options import Check
from wavetank.checks.routines.cells import Cells, each_chunk
from wavetank.checks.routines.ranges import visitor
from wavetank.checks.routines.scene import Scene, copy, each_register, has, registers, routine
from wavetank.checks.routines.sightings import report
from wavetank.checks.state import (
    CARRIED,
    CELLS_AT_ONCE,
    FIRST_VECTOR_BIT,
    LANE_BYTES,
    WHOLE_DWORD,
    Area,
    Origin,
    Spill,
    Symptom,
)
from wavetank.engine.geometry import VGPRS_OFFSET
from wavetank.engine.handlers.frame import RESULT
from wavetank.engine.state import ROW_SIZE, WaveState
from wavetank.ir.control import THREADED, block, call, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View, compare_exchange, load, store
from wavetank.ir.operations import any_lane, every_lane, mask_bits, trailing_zeros
from wavetank.ir.types import pointer, u8, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.operands import EXEC
from wavetank.isa.targets import WAVE_SIZE

_UNWRITTEN = 0xFF


def _missing(range: View, chunk: Cells) -> Value:
    return chunk.bytes & ~load(range.defined + chunk.first, u8, CELLS_AT_ONCE).to(u32)


def look_at(on: Scene, range: View, offset: Value, size: Value) -> None:
    with each_chunk(offset, size) as chunk, when(any_lane(_missing(range, chunk) != 0)):
        on.wave.met_unwritten = 1


def _change(range: View, dword: Value, clear: Value | int, add: Value | int) -> None:
    """Waves on other threads may be writing the dword's other bytes."""
    place = range.defined + dword
    with loop() as attempts:
        old = load(place, u8)
        new = (old.to(u32) & ~clear | add).to(u8)
        with when(has(range.area, Area.LDS | Area.SCRATCH)):
            store(place, new)
            attempts.leave()
        attempts.leave_if(compare_exchange(place, old, new) == old)


def define_bytes(range: View, dword: Value, bytes: Value) -> None:
    with when(bytes & ~load(range.defined + dword, u8).to(u32) != 0):
        _change(range, dword, 0, bytes)


def define(range: View, offset: Value, size: Value) -> None:
    with each_chunk(offset, size) as chunk, block() as done:
        whole = constant(WHOLE_DWORD, u8)
        with when(every_lane(chunk.bytes == WHOLE_DWORD), likely=True):
            store(range.defined + chunk.first, whole.broadcast(CELLS_AT_ONCE))
            done.leave()
        with each_set_bit(mask_bits(_missing(range, chunk) != 0)) as index:
            bytes = chunk.bytes[index]
            with when(bytes == WHOLE_DWORD):
                store(range.defined + (chunk.first + index), whole)
            with when(bytes != WHOLE_DWORD):
                _change(range, chunk.first + index, 0, bytes)


@visitor(Check.INIT)
def fetch_taint(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    """Mark a lane's never-written bytes in the worker's data, and note where the first is."""
    wave = on.wave
    with when(range.defined != 0), counting(size) as index, block() as done:
        byte = offset + index
        state, bit = load(range.defined + byte // 4, u8).to(u32), 1 << (byte % 4).to(u32)
        done.leave_if(state & bit != 0)
        with when(has(range.area, Area.HOST_WRITES) & (state & CARRIED == 0)):
            missing = ~state & WHOLE_DWORD
            content = load(range.host + byte // 4 * 4, u8, 4)
            with when(mask_bits(content != 0).to(u32) & missing != 0):
                _change(range, byte // 4, 0, missing)
                done.leave()
        on.worker.set_element("data", piece + index, _UNWRITTEN)
        done.leave_if(wave.met_unwritten == 0)
        wave.met_unwritten = 0
        origin = wave.part("origin")
        origin.site, origin.allocation = on.site.number, range.allocation
        origin.place = range.start + byte
        with when(has(range.area, Area.LDS | Area.SCRATCH) & (state & CARRIED != 0)):
            copy(origin.address, on.group.address_of("carried"), sizeof(Origin))


@visitor(Check.INIT)
def store_taint(on: Scene, range: View, offset: Value, size: Value, piece: Value) -> None:
    """Give a lane's bytes the marks that the worker's data has for them."""
    worker, lane = on.worker, piece // LANE_BYTES
    first = Variable(size)
    with counting(size) as index:
        byte, unwritten = offset + index, worker.element("data", piece + index) != 0
        first.set(select(unwritten & (first.get() == size), index, first.get()))
        with when(range.defined != 0):
            bit = 1 << (byte % 4).to(u32)
            _change(range, byte // 4, bit, select(unwritten, CARRIED, bit))
    with when(first.get() == size):
        give(constant(0, u32))
    with when(has(range.area, Area.LDS | Area.SCRATCH)):
        copy(on.group.address_of("carried"), on.wave.address_of("origin"), sizeof(Origin))
        give(constant(0, u32))
    marks = mask_bits(load(worker.address_of("data", lane * LANE_BYTES), u8, LANE_BYTES) != 0)
    is_whole = marks.to(u32) == (1 << View(Spill, worker.spill).size) - 1
    whole = constant(Symptom.UNWRITTEN_OUTPUT, u32)
    output = select(is_whole, whole, Symptom.PARTLY_UNWRITTEN_OUTPUT)
    with when(has(range.area, Area.ON_HOST) | (range.defined != 0)):
        report(
            on,
            select(has(range.area, Area.ON_HOST), output, Symptom.CARRIED),
            likeness=range.allocation,
            lane=lane,
            deed=1,
            place=range.start + offset + first.get(),
            size=size,
            allocation=range.allocation,
        )


def _shadow_of(wave: View, register: Value) -> Value:
    vector = VGPRS_OFFSET + (register - FIRST_VECTOR_BIT) * ROW_SIZE
    scalar = WaveState.sgprs.offset + register * 4
    return wave.address + (REGISTERS_OFFSET + select(register < FIRST_VECTOR_BIT, scalar, vector))


def _tainted_lanes(wave: View, register: Value) -> Value:
    shadow = _shadow_of(wave, register)
    lanes = Variable(select(load(shadow, u32) != 0, constant(-1, u64), 0))
    with when(register >= FIRST_VECTOR_BIT):
        lanes.set(mask_bits(load(shadow, u32, WAVE_SIZE) != 0))
    return lanes.get()


def _set_tainted(wave: View, register: Value, tainted: Value) -> None:
    word, bit = register // 64, register % 64
    kept = wave.element("tainted", word) & ~(1 << bit)
    wave.set_element("tainted", word, kept | tainted.to(u64) << bit)


@routine(pointer, pointer, needs=Check.INIT)
def spread(on: Scene, record: Value, undecoded: Value) -> None:
    """Before an instruction runs, give its results the never-written bits that they will have."""
    wave, site = on.wave, on.site
    tainted, origin = registers(wave, "tainted"), wave.address_of("origin")
    with each_register(registers(site, "touched") & ~tainted) as register:
        store(_shadow_of(wave, register), constant(0, u32))
        with when(register >= FIRST_VECTOR_BIT):
            store(_shadow_of(wave, register), constant(0, u32).broadcast(WAVE_SIZE))
    has_origin = Variable(constant(0, u32))
    with each_register(registers(site, "read") & tainted) as register, when(has_origin.get() == 0):
        copy(origin, wave.address_of("origins", register), sizeof(Origin))
        has_origin.set((_tainted_lanes(wave, register) & on.exec != 0).to(u32))
    before = Variable(has_origin.get() | wave.met_unwritten)
    with when(site.taint == 0):
        call(on.worker.compile_taint, u32, site.number)
    with when(site.taint != 0):
        call(
            site.taint, RESULT, wave.real, record, constant(0, u64), undecoded, convention=THREADED
        )
    with each_register(registers(site, "written")) as register:
        was_tainted = wave.element("tainted", register // 64).bit(register % 64)
        _set_tainted(wave, register, _tainted_lanes(wave, register) != 0)
        with when(~was_tainted | (before.get() != 0)):
            copy(wave.address_of("origins", register), origin, sizeof(Origin))
    _check_exec(on)


def _check_exec(on: Scene) -> None:
    """Which lanes run is a branch, whether or not an instruction jumps on it."""
    wave, halves = on.wave, [constant(EXEC.slot + half, u64) for half in (0, 1)]
    with when(wave.element("tainted", EXEC.slot // 64).field(EXEC.slot % 64, 2) != 0):
        lane = trailing_zeros(load(_shadow_of(wave, halves[0]), u64))
        report(on, Symptom.UNWRITTEN_BRANCH, lane=lane)
        for half in halves:
            _set_tainted(wave, half, constant(0, u64))
