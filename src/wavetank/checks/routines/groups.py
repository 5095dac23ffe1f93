"""A work-group's shadow from its start, through its barriers, to its end."""

from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.checks.geometry import LDS_SHADOWS, LDS_SHADOWS_OFFSET, SCRATCH_SHADOW_OFFSET
from wavetank.checks.options import Check, Checking
from wavetank.checks.routines import waits
from wavetank.checks.routines.order import joined
from wavetank.checks.routines.scene import Scene, clear, routine
from wavetank.checks.routines.sightings import party, report
from wavetank.checks.state import (
    ID_LIMIT,
    LDS_LOG_ENTRIES,
    Area,
    GroupShadow,
    LaunchShadow,
    Symptom,
    WaveShadow,
    WorkerShadow,
)
from wavetank.engine.geometry import LDS_OFFSET
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import GroupState
from wavetank.ir.control import counting, when
from wavetank.ir.host import CACHE_LINE
from wavetank.ir.memory import Variable, View, store
from wavetank.ir.operations import minimum
from wavetank.ir.types import pointer, u8, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_BASE

_NULL = constant(0, pointer)
#: Keeps a tag from looking like anything that an earlier launch has left in the same memory.
_TAG_PATTERN = 0xC4EC_5AD0_9E37_79B9


def find_shadow(checking: Checking, frame: Frame) -> None:
    """Give a wave that starts its shadow, which is set up when the first of its group does."""
    real = frame.wave
    launch = View(LaunchShadow, View(WorkerShadow, frame.worker.instrument).launch)
    lds = real.part("lds").host
    real_group = View(GroupState, lds + -LDS_OFFSET)
    slot = (real_group.address.to(u64) - frame.plan.arena.to(u64)) // frame.plan.group_stride
    group = View(GroupShadow, launch.arena + slot * launch.group_stride)

    def wave_at(index: Value) -> View:
        offset = launch.waves_offset + index.to(u64) * launch.wave_stride
        return View(WaveShadow, group.address + offset)

    tag = (launch.serial.to(u64) << 32) + real.group_index ^ _TAG_PATTERN
    with when(group.tag != tag):
        group.tag, group.index = tag, real.group_index
        _start_group(checking, launch, group, real_group.waves, lds)
        with counting(group.waves) as index:
            _start_wave(checking, launch, group, wave_at(index), index)
    real.instrument = wave_at(real.index).address


def _start_group(checking: Checking, launch: View, group: View, waves: Value, host: Value) -> None:
    group.waves = group.live = waves
    group.arrived = group.clock = group.settled = group.lds_chain = 0
    group.is_unsettled = group.has_diverged = 0
    group.born, group.first_id = launch.floor, 0
    group.part("lds_history").write = group.part("lds_history").plain = 0
    lds, stride = group.part("lds"), launch.lds_stride
    lds.start, lds.size, lds.host = LDS_APERTURE, launch.lds_size, host
    lds.area, lds.allocation, lds.history = Area.LDS, 0, group.address_of("lds_history")
    shadows = [group.address + (LDS_SHADOWS_OFFSET + stride * n) for n in range(LDS_SHADOWS + 1)]
    sizes = (stride, stride, stride, stride // 4)
    needs = (Check.RACE, Check.RACE, Check.WAITCNT, Check.INIT)
    for shadow, size, check in zip(shadows, sizes, needs, strict=False):
        if check in checking:
            clear(shadow, size)
    lds.writes, lds.reads, group.writers, lds.defined = (
        shadow if check in checking else _NULL
        for shadow, check in zip(shadows, needs, strict=False)
    )
    log = group.part("log")
    log.entries, log.capacity, log.base, log.next = shadows[-1], LDS_LOG_ENTRIES, 1, 1


def _start_wave(checking: Checking, launch: View, group: View, wave: View, index: Value) -> None:
    if checking.has_shadows:
        store(wave.address, constant(0, u8).broadcast(WaveShadow.index.offset))
    wave.index, wave.group = index, group.address
    scratch = wave.part("scratch")
    scratch.start, scratch.size, scratch.area = SCRATCH_BASE, launch.scratch_size, Area.SCRATCH
    scratch.host = scratch.writes = scratch.reads = scratch.defined = _NULL
    scratch.allocation = 0
    if Check.INIT in checking:
        scratch.defined = wave.address + SCRATCH_SHADOW_OFFSET
        clear(
            scratch.defined, (launch.scratch_size // 4 + CACHE_LINE - 1) // CACHE_LINE * CACHE_LINE
        )


@contextmanager
def _each_wave(on: Scene) -> Iterator[View]:
    with counting(on.group.waves) as index:
        yield on.sibling(index)


_SYNCHRONISING = Check.RACE | Check.WAITCNT


@routine(needs=_SYNCHRONISING)
def arrive(on: Scene) -> None:
    on.wave.barrier, on.wave.is_busy = on.site.number, 1
    on.group.arrived += 1
    _release_if_complete(on)


@routine(needs=_SYNCHRONISING)
def end(on: Scene) -> None:
    on.wave.barrier, on.wave.has_ended = on.site.number, 1
    on.group.live -= 1
    with when(on.group.arrived != 0):
        _release_if_complete(on)


@routine(needs=_SYNCHRONISING)
def _release_if_complete(on: Scene) -> None:
    group = on.group
    with when(group.arrived == group.live):
        group.arrived = group.is_unsettled = 0
        if Check.WAITCNT in on.checking:
            with _each_wave(on) as wave:
                waits.pass_barrier(group, wave)
        if Check.RACE in on.checking:
            with when(group.has_diverged == 0):
                _check_attendance(on)
            _settle(on)


def _settle(on: Scene) -> None:
    """All that the waves have done and known comes before all that they will do."""
    group, log = on.group, on.group.part("log")
    knowledge, last = Variable(constant(0, u32)), Variable(constant(0, u32))
    with _each_wave(on) as wave, when(wave.knowledge != last.get()):
        last.set(wave.knowledge)
        knowledge.set(joined(on, knowledge.get(), wave.knowledge))
    with _each_wave(on) as wave:
        wave.knowledge, wave.spun_on = knowledge.get(), 0
    group.settled, group.lds_chain = group.clock, 0
    log.base = minimum(log.next, ID_LIMIT - 1)


def _check_attendance(on: Scene) -> None:
    """The hardware counts waves, and does not ask whether they are at the same barrier."""
    waiting = Variable(_NULL)
    with _each_wave(on) as wave, when((wave.has_ended == 0) & (waiting.get() == 0)):
        waiting.set(wave.address)
    first = View(WaveShadow, waiting.get())
    with _each_wave(on) as wave, when(wave.barrier != first.barrier):
        busy = constant(Symptom.LEFT_BEFORE_BARRIER, u32)
        left = select(wave.is_busy != 0, busy, Symptom.IDLE_BEFORE_BARRIER)
        report(
            on,
            select(wave.has_ended != 0, left, Symptom.OTHER_BARRIER),
            own=party(on, first.index, first.barrier),
            other=party(on, wave.index, wave.barrier),
        )
        on.group.has_diverged |= wave.has_ended
