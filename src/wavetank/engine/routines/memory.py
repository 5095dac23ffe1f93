"""The routines for accesses outside the region that an instruction used last."""

import functools
from collections.abc import Callable
from ctypes import sizeof

from wavetank.engine.native import load_routine
from wavetank.engine.state import (
    LOCAL,
    STAGED_BYTES,
    Dispatch,
    Region,
    RegionTable,
    SpaceState,
    WatchState,
    WaveState,
    WorkerState,
)
from wavetank.ir.control import block, build, call, give, loop, when
from wavetank.ir.memory import Variable, View, load, load_atomic, store
from wavetank.ir.operations import maximum, minimum, trailing_zeros
from wavetank.ir.types import i64, pointer, u8, u16, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.apertures import (
    APERTURE_SIZE,
    LDS_APERTURE,
    SCRATCH_APERTURE,
    SCRATCH_PITCH,
    scratch_offset,
)
from wavetank.isa.operands import FLAT_SCRATCH
from wavetank.isa.stops import FaultKind


class _Finder:
    """Finds regions for one wave's access, and keeps the last in its instruction's cache."""

    def __init__(self, wave: Value, cached: Value, write: Value, flat: Value) -> None:
        self.wave = View(WaveState, wave)
        self.worker = View(WorkerState, self.wave.worker)
        self._cached = View(Region, cached)
        self._write, self._flat = write, flat

    def in_aperture(self, address: Value, aperture: int) -> Value:
        return self._flat & (address - aperture < APERTURE_SIZE)

    def scratch_address(self, address: Value, lane: Value) -> Value:
        """Where a lane's address in the scratch aperture really is."""
        base = load(self.wave.address_of("sgprs", FLAT_SCRATCH.slot), u64)
        return base + scratch_offset(address - SCRATCH_APERTURE, lane)

    def find(self, address: Value, fail: Callable[[FaultKind], None]) -> View:
        found = Variable(self._cached.address)
        with block() as search:
            search.leave_if(_contains(self._cached, address))
            found.set(self.wave.address_of("scratch"))
            search.leave_if(_contains(self.wave.part("scratch"), address))
            found.set(self.wave.address_of("lds"))
            search.leave_if(self._flat & _contains(self.wave.part("lds"), address))
            region = self._search_table(address, fail)
            found.set(region.address)
            with when(self._write & (region.writable == 0)):
                fail(FaultKind.READ_ONLY)
            with when(region.descriptor == LOCAL):
                store(self._cached.address, load(region.address, u8, sizeof(Region)))
        return View(Region, found.get())

    def record_fault(self, kind: FaultKind, address: Value) -> None:
        fault = self.worker.part("fault")
        fault.kind, fault.address, fault.write = kind, address, self._write

    def _search_table(self, address: Value, fail: Callable[[FaultKind], None]) -> View:
        plan = View(Dispatch, self.worker.dispatch).part("plan")
        watched = View(WatchState, plan.watch).address_of("tables", self._write.to(u64))
        place = select(plan.watch != 0, watched, View(SpaceState, plan.space).address_of("table"))
        with block() as search:
            table = View(RegionTable, load_atomic(place, pointer))
            low, high = Variable(constant(0, u64)), Variable(table.count)
            with loop() as halving:
                with when(low.get() >= high.get()):
                    with when(plan.watch != 0), when(self._admit(address)):
                        search.repeat()
                    fail(FaultKind.MEMORY)
                middle = (low.get() + high.get()) // 2
                region = table.part("regions", middle)
                halving.leave_if(_contains(region, address))
                below = address < region.start
                low.set(select(below, low.get(), middle + 1))
                high.set(select(below, middle, high.get()))
        return region

    def _admit(self, address: Value) -> Value:
        return call(self.worker.part("routines").admit, u32, address, self._write.to(u32)) != 0


def _contains(region: View, address: Value) -> Value:
    return address - region.start < region.size


def _copy(destination: Value, source: Value, size: Value) -> None:
    """Unlike memcpy, this stores each byte once, which matters when other threads use locks."""
    done = Variable(constant(0, u64))
    for type in (u64, u32, u16, u8):
        with loop() as pieces:
            offset = done.get()
            pieces.leave_if(size - offset < type.size)
            store(destination + offset, load(source + offset, type))
            done.set(offset + type.size)


class _Mover:
    """Copies one instruction's bytes, region by region.

    Remote memory is read a page at a time, so lanes that share a page share a system call.
    """

    def __init__(self, worker: View) -> None:
        self._worker = worker
        with when(worker.part("transfer").is_scalar_load == 0):
            worker.staged_size = 0

    def move(self, region: View, address: Value, data: Value, size: Value) -> Value:
        """Copy within one region, and return how many bytes that worked for."""
        write, local = self._worker.part("transfer").write != 0, region.descriptor == LOCAL
        memory = region.host + (address - region.start)
        moved = Variable(size.signed)
        with when(local):
            _copy(select(write, memory, data), select(write, data, memory), size)
        with when(~local & write):
            pwrite = self._worker.part("routines").pwrite
            moved.set(call(pwrite, i64, region.descriptor, data, size, memory))
        with when(~local & ~write):
            moved.set(self._read(region, address, data, size))
        return moved.get()

    def _read(self, region: View, address: Value, data: Value, size: Value) -> Value:
        worker = self._worker
        with when(address - worker.staged_start >= worker.staged_size):
            page = address - address % STAGED_BYTES
            start = maximum(page, region.start)
            end = minimum(page + STAGED_BYTES, region.start + region.size)
            worker.staged_start = start
            worker.staged_size = _stage(worker, region, start, end - start)
        offset = address - worker.staged_start
        size = minimum(size, maximum(worker.staged_size, offset) - offset)
        _copy(data, worker.address_of("staged") + offset, size)
        return size.signed


def _stage(worker: View, region: View, address: Value, size: Value) -> Value:
    """Read remote memory into the worker, and return how many bytes there were."""
    position, staged = region.host + (address - region.start), worker.address_of("staged")
    count = call(worker.part("routines").pread, i64, region.descriptor, staged, size, position)
    return maximum(count, 0).bits


def _take_run(transfer: View, lanes: Variable, first: Value, may_merge: Value) -> Value:
    """Remove a lane and those whose bytes follow on from it. Return all their bytes' count.

    That makes one system call of an access to the program's own memory.
    """
    start = transfer.element("addresses", first)
    length, lane = Variable(transfer.element("lengths", first).to(u64)), Variable(first)
    with loop() as merging:
        lanes.set(lanes.get() & lanes.get() - 1)
        lane.set(lane.get() + 1)
        merging.leave_if(~may_merge | (lanes.get() == 0))
        merging.leave_if(trailing_zeros(lanes.get()) != lane.get())
        merging.leave_if(length.get() != (lane.get() - first) * transfer.size)
        merging.leave_if(transfer.element("addresses", lane.get()) != start + length.get())
        length.set(length.get() + transfer.element("lengths", lane.get()).to(u64))
    return length.get()


def _move_run(
    finder: _Finder, mover: _Mover, lane: Value, start: Value, length: Value, pitch: Value
) -> None:
    transfer = finder.worker.part("transfer")
    address, done = Variable(start), Variable(constant(0, u64))

    def fail(kind: FaultKind) -> None:
        finder.record_fault(kind, address.get())
        finder.worker.part("fault").lane = lane + done.get() // transfer.size
        give(constant(0, u32))

    with loop() as pieces:
        here, left = address.get(), length - done.get()
        pieces.leave_if(left == 0)
        in_lds = finder.in_aperture(here, LDS_APERTURE)
        pieces.leave_if(in_lds & ~_contains(finder.wave.part("lds"), here))
        region = finder.find(here, fail)
        size = minimum(left, region.start + region.size - here)
        size = select(pitch == 4, size, minimum(size, 4 - here % 4))
        data = transfer.address_of("data") + (lane * transfer.size + done.get())
        moved = mover.move(region, here, data, size)
        with when(moved <= 0):
            fail(FaultKind.MEMORY)
        address.set(here + moved.bits + pitch - 4)
        done.set(done.get() + moved.bits)


def _transfer(wave: Value, cached: Value) -> None:
    transfer = View(WorkerState, View(WaveState, wave).worker).part("transfer")
    finder = _Finder(wave, cached, transfer.write != 0, transfer.flat != 0)
    mover, lanes = _Mover(finder.worker), Variable(transfer.lanes)
    with loop() as runs:
        runs.leave_if(lanes.get() == 0)
        lane = trailing_zeros(lanes.get())
        address = transfer.element("addresses", lane)
        private = finder.in_aperture(address, SCRATCH_APERTURE)
        pitch = select(private, constant(SCRATCH_PITCH, u64), transfer.pitch)
        length = _take_run(transfer, lanes, lane, pitch == 4)
        own_lane = transfer.first_lane + lane
        address = select(private, finder.scratch_address(address, own_lane), address)
        _move_run(finder, mover, lane, address, length, pitch)
    give(constant(1, u32))


def _resolve(
    wave: Value, cached: Value, address: Value, size: Value, flat: Value, needs_l2: Value
) -> None:
    finder = _Finder(wave, cached, constant(1, u32) != 0, flat != 0)
    nothing = constant(0, pointer)

    def fail(kind: FaultKind) -> None:
        finder.record_fault(kind, address)
        give(nothing)

    def discard() -> None:
        finder.worker.nowhere = 0
        give(finder.worker.address_of("nowhere"))

    with when(address % size != 0):
        fail(FaultKind.MEMORY)
    in_lds = finder.in_aperture(address, LDS_APERTURE)
    with when(in_lds & ~_contains(finder.wave.part("lds"), address)):
        discard()
    private = finder.in_aperture(address, SCRATCH_APERTURE) & (size == 4)
    lane = finder.worker.part("transfer").first_lane
    real = select(private, finder.scratch_address(address, lane), address)
    region = finder.find(real, fail)
    with when(~_contains(region, real + size - 1)):
        fail(FaultKind.MEMORY)
    with when((needs_l2 != 0) & (region.uncached != 0)):
        discard()
    with when(region.descriptor == LOCAL):
        give(region.host + (real - region.start))
    finder.worker.staged_size = 0
    with when(_stage(finder.worker, region, real, size) != size):
        fail(FaultKind.MEMORY)
    give(nothing)


@functools.cache
def transfer_routine() -> int:
    """Takes a wave and a cached region. Does the worker's transfer; returns 0 after a fault."""
    return load_routine("transfer", lambda: build(_transfer, u32, [pointer, pointer]))


@functools.cache
def resolve_routine() -> int:
    """Takes a wave, a cached region, and an atomic's address, size, `flat` and `needs_l2`.

    Returns a host pointer, or null if the worker now has a fault or the memory is remote. In that
    case its present value is staged.
    """
    parameters = [pointer, pointer, u64, u64, u32, u32]
    return load_routine("resolve", lambda: build(_resolve, pointer, parameters))
