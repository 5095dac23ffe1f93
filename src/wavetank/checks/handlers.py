"""The handlers of a checked program.

An access has a handler of its own, which checks it and then does it. Most other instructions share
a *guard*, which looks at their registers and jumps to the engine's handler.
"""

import functools
from collections.abc import Callable, Sequence
from ctypes import sizeof
from typing import NamedTuple

from wavetank.checks.bystander import Bystander, BystanderLanes, Use
from wavetank.checks.footprint import footprint_of
from wavetank.checks.options import Check, Checking
from wavetank.checks.routines import definedness, groups, order, races, sweeps, visits, waits
from wavetank.checks.routines.ranges import Walk, cached_range, walk_lds, walk_memory
from wavetank.checks.routines.scene import Routine, Scene, overlap, registers
from wavetank.checks.state import LaunchShadow, Role, Site, Spill, WorkerShadow
from wavetank.engine.handlers.accesses import fits
from wavetank.engine.handlers.frame import RESULT, Frame, build_handler
from wavetank.engine.handlers.wave import HandlerWave
from wavetank.engine.native import load_function
from wavetank.engine.routines.control import undecoded_routine
from wavetank.engine.state import Status
from wavetank.ir.control import tail_call, when
from wavetank.ir.memory import Variable, View, store
from wavetank.ir.operations import any_lane, mask_bits
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import Value, constant, value_of
from wavetank.isa.machine import Access, Space
from wavetank.isa.operands import EXEC
from wavetank.isa.registry import Form
from wavetank.isa.targets import WAVE_SIZE

#: What a guard does besides, once it has looked at the registers.
Notice = Callable[[Scene], None] | Routine

_VISITORS = {
    Use.LOAD: (visits.before_load, sweeps.before_load),
    Use.STORE: (visits.before_store, sweeps.before_store),
    Use.UPDATE: (visits.before_atomic, sweeps.before_atomic),
}


def _load(body: Callable[[Frame], None], size: int = 0) -> int:
    """The handler, as a record names it."""
    return load_function(build_handler(body, size), "checks") - undecoded_routine()


def _site(frame: Frame) -> View:
    sites = View(WorkerShadow, frame.worker.instrument).sites
    return View(Site, sites + frame.record.step.to(u64) * sizeof(Site))


def _go_on(frame: Frame, handler: Value) -> None:
    arguments = frame.wave.address, frame.record.address, frame.count, frame.undecoded
    tail_call(frame.undecoded + handler, RESULT, *arguments)


def scene_of(checking: Checking, frame: Frame) -> Scene:
    return Scene(checking, frame.wave.instrument)


def _enter(checking: Checking, frame: Frame) -> Scene:
    """Tell the routines which instruction this is."""
    on = scene_of(checking, frame)
    wave = on.wave
    wave.worker, wave.real = frame.worker.instrument, frame.wave.address
    wave.site = _site(frame).address
    wave.skipped = wave.met_unwritten = 0
    if checking.has_shadows:
        wave.stamp = wave.global_id = wave.lds_id = wave.areas = 0
        store(wave.address_of("harmless"), constant(0, u64))
    return on


def _give_way_at_random(frame: Frame) -> None:
    """Let the group's other waves run first, and now and then other groups."""
    launch = View(LaunchShadow, View(WorkerShadow, frame.worker.instrument).launch)
    launch.random = drawn = launch.random * 6364136223846793005 + 1442695040888963407
    with when(drawn >> 63 == 0):
        frame.worker.waiting |= (drawn >> 60 == 0).to(u32)
        frame.leave(Status.READY, frame.record.address, executed=0)


@functools.cache
def entry_handler(checking: Checking) -> int:
    def body(frame: Frame) -> None:
        if checking.shuffles:
            _give_way_at_random(frame)
        with when(frame.count == 0):
            groups.find_shadow(checking, frame)
        _go_on(frame, _site(frame).checked)

    return _load(body)


def _check_arrival(on: Scene) -> None:
    if Check.WAITCNT in on.checking:
        is_pending = overlap(registers(on.site, "touched"), registers(on.wave, "pending"))
        with when(is_pending & ~on.plays(Role.INDEXED), likely=False):
            waits.check_registers(on)


def _spread_taint(on: Scene, frame: Frame) -> None:
    if Check.INIT in on.checking:
        is_tainted = overlap(registers(on.site, "touched"), registers(on.wave, "tainted"))
        with when(is_tainted | (on.wave.met_unwritten != 0), likely=False):
            definedness.spread(on, frame.record.address, frame.undecoded)


@functools.cache
def guard(checking: Checking, notice: Notice | None = None) -> int:
    def body(frame: Frame) -> None:
        site = _site(frame)
        if notice is None:
            wave = scene_of(checking, frame).wave
            watched = registers(wave, "pending") | registers(wave, "tainted")
            with when(~overlap(registers(site, "touched"), watched), likely=True):
                _go_on(frame, site.handler)
        on = _enter(checking, frame)
        _check_arrival(on)
        _spread_taint(on, frame)
        if notice is not None:
            notice(on)
        _go_on(frame, site.handler)

    return _load(body)


def notice_issue(on: Scene) -> None:
    if Check.WAITCNT in on.checking:
        waits.issue(on)


def notice_wait(on: Scene) -> None:
    if Check.WAITCNT in on.checking:
        waits.wait(on)
    with when(on.site.vmcnt == 0):
        on.wave.unfenced = 0


def notice_fence(on: Scene) -> None:
    notice_issue(on)
    with when(on.plays(Role.PUBLISHES) & (on.launch.has_published == 0)):
        on.launch.has_published = 1


class _Spilled(NamedTuple):
    spill: View
    use: Use
    space: Space

    def walk(self, on: Scene, visitor: Routine, sweep: Routine | None, how: Walk) -> None:
        walker = walk_lds if self.space is Space.LDS else walk_memory
        walker(on, self.spill.address, visitor.pointer(on), sweep.pointer(on) if sweep else 0, how)


def spill_access(spill: View, lanes: BystanderLanes, access: Access, first: Value) -> None:
    """Leave these lanes' part of an access for a routine. The caller has cleared the spill."""
    addresses, mask = access.address.broadcast(lanes.width), lanes.taking_part(access)
    store(spill.address_of("addresses") + first * addresses.type.size, addresses)
    spill.lanes |= mask_bits(mask).to(u64) << first
    spill.size, spill.pitch = (
        access.size,
        value_of(4 if access.pitch is None else access.pitch, u64),
    )
    if access.length is not None:
        store(spill.address_of("lengths", first), access.length.broadcast(lanes.width))
        spill.is_ragged |= any_lane(mask & (access.length != access.size)).to(u32)


class _Spiller(Bystander):
    def __init__(self, on: Scene, frame: Frame, count: int) -> None:
        super().__init__(frame)
        self._keeps_data = Check.RACE in on.checking
        self._spills = [View(Spill, on.worker.address_of("spills", n)) for n in range(count)]
        self.spilled: list[_Spilled] = []
        for spill in self._spills:
            spill.lanes = spill.is_ragged = 0

    def notice(
        self, lanes: BystanderLanes, use: Use, access: Access, dwords: Sequence[Value]
    ) -> None:
        spill = self._spills[len(self.spilled)]
        self.spilled.append(_Spilled(spill, use, access.space))
        spill_access(spill, lanes, access, lanes.first)
        for index, dword in enumerate(dwords if self._keeps_data else ()):
            place = spill.address_of("dwords", lanes.first + index * WAVE_SIZE)
            store(place, dword.broadcast(lanes.width))


class _Bounds(Bystander):
    """Finds whether all lanes stay in the LDS, or in the range that the instruction used last."""

    def __init__(self, checking: Checking, frame: Frame) -> None:
        super().__init__(frame)
        self.strays = Variable(constant(0, boolean))
        self._cached = cached_range(View(WorkerShadow, frame.worker.instrument), _site(frame))
        self._lds = scene_of(checking, frame).group.part("lds")

    def notice(
        self, lanes: BystanderLanes, use: Use, access: Access, dwords: Sequence[Value]
    ) -> None:
        addresses = access.address.broadcast(lanes.width)
        if access.space is Space.LDS:
            inside = fits(addresses, access.size, self._lds.size.to(u32))
        else:
            inside = fits(addresses - self._cached.start, access.size, self._cached.size)
        strays = any_lane(lanes.taking_part(access) & ~inside)
        if access.pitch is not None:
            strays |= access.pitch != 4
        self.strays.set(self.strays.get() | strays)


class _Doer(HandlerWave):
    """Does the access, whose handler has asked to take a lock already."""

    def before_lock(self) -> None:
        pass


class _LockAsker(Bystander):
    def before_lock(self) -> None:
        HandlerWave.before_lock(self)


class _LockedFrame(Frame):
    """A wave that faults must not keep the log's lock."""

    def __init__(self, frame: Frame, on: Scene) -> None:
        vars(self).update(vars(frame))
        self._on = on

    def fail(self) -> None:
        order.unlock(self._on)
        super().fail()


def _check_access(checking: Checking, frame: Frame, form: Form) -> tuple[Scene, list[_Spilled]]:
    on = _enter(checking, frame)
    _check_arrival(on)
    form.emit(spiller := _Spiller(on, frame, len(footprint_of(form).accesses)))
    for each in spiller.spilled:
        writes = Walk(0) if each.use is Use.LOAD else Walk.WRITES
        each.walk(on, *_VISITORS[each.use], Walk.REPORTS | writes)
    _spread_taint(on, frame)
    notice_issue(on)
    return on, spiller.spilled


def _do_access(frame: Frame, form: Form, skipped: Value, is_scalar: bool) -> None:
    """Lanes that would fault have been reported, and sit out so that the program goes on."""
    if is_scalar:
        with when(skipped == 0, likely=True):
            form.emit(_Doer(frame))
        return
    enabled = frame.scalar(EXEC, u64)
    store(frame.register(EXEC), enabled & ~skipped)
    form.emit(_Doer(frame))
    store(frame.register(EXEC), enabled)


def _bounded_access(checking: Checking, frame: Frame, form: Form, is_scalar: bool) -> None:
    skipped = Variable(constant(0, u64))
    form.emit(bounds := _Bounds(checking, frame))
    with when(bounds.strays.get(), likely=False):
        skipped.set(_check_access(checking, frame, form)[0].wave.skipped)
    _do_access(frame, form, skipped.get(), is_scalar)


def _shadowed_access(checking: Checking, frame: Frame, form: Form, is_scalar: bool) -> None:
    on, spilled = _check_access(checking, frame, form)
    if Check.RACE not in checking:
        _do_access(frame, form, on.wave.skipped, is_scalar)
        return
    atomics = [each for each in spilled if each.use is Use.UPDATE]
    locks = any(each.space is not Space.LDS for each in atomics)
    if locks:
        frame = _LockedFrame(frame, on)
        order.lock(on)
    _do_access(frame, form, on.wave.skipped, is_scalar)
    for each in atomics:
        each.walk(on, races.after_atomic, sweeps.after_atomic, Walk.WRITES)
    if locks:
        order.unlock(on)
    if any(each.use is not Use.LOAD and each.space is not Space.LDS for each in spilled):
        races.after_store(on)
    for each in spilled:
        if each.use is Use.LOAD:
            with when(on.plays(Role.POLLS | Role.COHERENT)):
                if each.space is not Space.LDS:
                    # The atomic whose result this has read may yet have to leave its node.
                    order.lock(on)
                    order.unlock(on)
                each.walk(on, races.after_marked_load, None, Walk(0))


@functools.cache
def access_handler(checking: Checking, form: Form, size: int, is_scalar: bool) -> int:
    def body(frame: Frame) -> None:
        if checking.shuffles and not is_scalar:
            _give_way_at_random(frame)
        if footprint_of(form).does(Use.UPDATE):
            form.emit(_LockAsker(frame))
        if checking.has_shadows:
            _shadowed_access(checking, frame, form, is_scalar)
        elif Check.MEMORY in checking:
            _bounded_access(checking, frame, form, is_scalar)
        else:
            form.emit(_Doer(frame))
        frame.run(frame.next_record)

    return _load(body, size)


@functools.cache
def global_sync_handler(checking: Checking, form: Form, size: int) -> int:
    def body(frame: Frame) -> None:
        on = _enter(checking, frame)
        if Check.RACE in checking:
            on.launch.has_published = 1
            order.enter_global_sync(on)
        form.emit(HandlerWave(frame))
        if Check.RACE in checking:
            order.leave_global_sync(on)
        notice_issue(on)
        frame.run(frame.next_record)

    return _load(body, size)
