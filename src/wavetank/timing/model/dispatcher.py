"""A die's dispatcher: it gives work-groups to compute units that have room, and takes them back.

Groups are dealt to the dies in turn. On a die, the compute unit that has waited longest is next.
"""

from wavetank.engine.routines.group_start import count_waves
from wavetank.ir.control import block, counting, each_set_bit, give, loop, when
from wavetank.ir.memory import Variable, View
from wavetank.ir.operations import count_ones, maximum, trailing_zeros
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.timing.counters import Counters, WaveLife
from wavetank.timing.model import slots, supply, wheel
from wavetank.timing.model.common import add, dispatch_of, item, kernel_of
from wavetank.timing.policies import Policies, Wave
from wavetank.timing.state import (
    MAX_KERNELS,
    MAX_WAVE_SLOTS,
    NEVER,
    TICKS,
    WAVES_IN_A_LIST,
    ComputeUnit,
    Die,
    Kernel,
    Simd,
    TimedGroup,
    TimedWave,
)


def offer(model: View, unit: View, time: Value) -> None:
    """Tell the dispatcher that a compute unit may have room."""
    die = item(Die, model.dies, unit.die)
    with when(die.kernels != 0):
        _enqueue(die, unit)
        wheel.wake_die(model, die, unit.die, time)


def _enqueue(die: View, unit: View) -> None:
    with when(unit.is_candidate == 0):
        unit.is_candidate, unit.next_candidate = 1, 0
        with when(die.first_candidate != 0):
            View(ComputeUnit, die.last_candidate).next_candidate = unit.address
        die.first_candidate = select(die.first_candidate != 0, die.first_candidate, unit.address)
        die.last_candidate = unit.address


def dispatch(policies: Policies, model: View, number: Value) -> None:
    die = item(Die, model.dies, number)
    with loop() as turns:
        die.wake = NEVER
        turns.leave_if((die.kernels == 0) | (die.first_candidate == 0))
        now = maximum(die.dispatcher_free // TICKS, model.now)
        with when(~wheel.is_due(model, now)):
            wheel.wake_die(model, die, number, now)
            turns.leave()
        unit = View(ComputeUnit, die.first_candidate)
        die.first_candidate, unit.is_candidate = unit.next_candidate, 0
        chosen = _choose_kernel(model, die, unit)
        with when(chosen < MAX_KERNELS):
            _place_group(policies, model, die, unit, item(Kernel, model.kernels, chosen), now)
            _enqueue(die, unit)
    give(constant(0, u32))


def _choose_kernel(model: View, die: View, unit: View) -> Value:
    """The next kernel in turn whose group fits, or MAX_KERNELS."""
    chosen = Variable(constant(MAX_KERNELS, u64))
    in_turn = (die.kernels | die.kernels << MAX_KERNELS) >> die.last_kernel + 1
    with block() as search, each_set_bit(in_turn & (1 << MAX_KERNELS) - 1) as distance:
        number = (die.last_kernel + 1 + distance) % MAX_KERNELS
        with when(_fits(model, unit, item(Kernel, model.kernels, number))):
            chosen.set(number)
            die.last_kernel = number
            search.leave()
    return chosen.get()


def _has_room(settings: View, simd: View, kernel: View, waves: Value | int) -> Value:
    """Whether a SIMD can take this many more of a kernel's waves."""
    return (
        ((count_ones(simd.occupied) + waves).to(u64) <= settings.cu_waves_per_simd)
        & ((simd.vgprs_used + kernel.vgprs * waves).to(u64) <= settings.cu_vgprs_per_simd)
        & ((simd.sgprs_used + kernel.sgprs * waves).to(u64) <= settings.cu_sgprs_per_simd)
    )


def _fits(model: View, unit: View, kernel: View) -> Value:
    settings, room = model.part("settings"), Variable(constant(0, u32))
    with (
        counting(settings.cu_simds) as index,
        block() as full,
        counting(kernel.group_waves) as more,
    ):
        full.leave_if(~_has_room(settings, item(Simd, unit.simds, index), kernel, more + 1))
        room.set(room.get() + 1)
    lds = unit.lds_used + dispatch_of(kernel).part("plan").lds_size
    barriers = unit.barriers_used + (kernel.group_waves > 1).to(u32)
    has_lds = lds.to(u64) <= settings.lds_size
    has_barrier = barriers.to(u64) <= settings.cu_barriers
    return (room.get() >= kernel.group_waves) & has_lds & has_barrier


def _place_group(
    policies: Policies, model: View, die: View, unit: View, kernel: View, now: Value
) -> None:
    settings, plan = model.part("settings"), dispatch_of(kernel).part("plan")
    index = die.element("next_group", kernel.number)
    following = _next_on_die(settings, index)
    die.set_element("next_group", kernel.number, following)
    with when(following >= plan.group_count):
        die.kernels &= ~(1 << kernel.number)
    kernel.unstarted -= 1
    kernel.resident += 1
    unit.lds_used += plan.lds_size
    unit.barriers_used += (kernel.group_waves > 1).to(u32)
    unit.was_used = 1

    group = _allocate(kernel)
    group.index, group.waiting, group.ended = index, 0, 0
    group.waves = group.live = count_waves(plan, index)
    supply.begin(model, kernel, unit, group)
    with counting(group.waves) as member:
        _place_wave(policies, model, unit, kernel, group, member, now)
    busy = maximum(
        settings.dispatcher_group_cycles * TICKS, group.waves.to(u64) * settings.wave_dispatch_ticks
    )
    die.dispatcher_free = maximum(die.dispatcher_free, now * TICKS) + busy


def _next_on_die(settings: View, index: Value) -> Value:
    """Dealing starts again at the first die once there has been a group for each compute unit.

    So dies of unequal size fill up together, and a grid that fits the GPU is resident at once.
    """
    dealt = index % settings.cu_count
    next_round = index - dealt + settings.cu_count + dealt % settings.dies
    return select(dealt + settings.dies < settings.cu_count, index + settings.dies, next_round)


def _allocate(kernel: View) -> View:
    group = Variable(kernel.first_free)
    with block() as found:
        with when(group.get() != 0):
            kernel.first_free = View(TimedGroup, group.get()).next
            found.leave()
        group.set(kernel.first_unused)
        kernel.first_unused += kernel.group_stride
    return View(TimedGroup, group.get())


def _place_wave(
    policies: Policies,
    model: View,
    unit: View,
    kernel: View,
    group: View,
    member: Value,
    now: Value,
) -> None:
    settings = model.part("settings")
    with loop() as search:
        place = unit.next_simd
        unit.next_simd = select((place + 1).to(u64) < settings.cu_simds, place + 1, 0)
        simd = item(Simd, unit.simds, place)
        search.leave_if(_has_room(settings, simd, kernel, 1))
    index = trailing_zeros(~simd.occupied)
    simd.occupied |= 1 << index
    simd.vgprs_used += kernel.vgprs
    simd.sgprs_used += kernel.sgprs
    group.set_element("members", member.to(u64), place * MAX_WAVE_SLOTS + index)

    wave = item(TimedWave, simd.waves, index)
    counters = item(Counters, kernel.counters, unit.number)
    wave.group, wave.kernel, wave.sites = group.address, kernel.address, kernel.sites
    wave.counters, wave.born = counters.address, now
    wave.member, wave.tape, wave.position = member, supply.tape_of(group, member), 0
    wave.first_vector = wave.vector_count = wave.first_scalar = wave.scalar_count = 0
    delay = settings.dispatcher_start_cycles + member.to(u64) * settings.dispatcher_wave_cycles
    rank = policies.rank_wave(Wave(now.to(u32), model.waves_started.to(u32), index))
    own = slots.Slots(model, simd)
    own.set_rank(index.to(u64), rank)
    own.start(index.to(u64), now + delay)
    model.waves_started += 1
    add(counters, "stall_start_cycles", delay)
    # The new rank has changed the other keys.
    key = own.choose()
    with when(slots.time_of(key) < slots.time_of(simd.next)):
        wheel.schedule_simd(model, simd, slots.time_of(key))
    simd.next = key


def retire(model: View, simd: View, index: Value, wave: View, now: Value) -> None:
    """Free a wave's slot and registers, and with a group's last wave its LDS and barrier."""
    kernel, group = kernel_of(wave), View(TimedGroup, wave.group)
    unit, counters = View(ComputeUnit, simd.compute_unit), View(Counters, wave.counters)
    simd.occupied &= ~(1 << index.to(u32))
    simd.vgprs_used -= kernel.vgprs
    simd.sgprs_used -= kernel.sgprs
    add(counters, "waves")
    add(counters, "wave_cycles", now - wave.born)
    kernel.end = maximum(kernel.end, now)
    with when(kernel.wave_list != 0, likely=False):
        _list_wave(model, simd, index, wave, now)
    with when(group.live == 0):
        dispatch = dispatch_of(kernel)
        unit.lds_used -= dispatch.part("plan").lds_size
        unit.barriers_used -= (kernel.group_waves > 1).to(u32)
        group.next, kernel.first_free = kernel.first_free, group.address
        add(counters, "groups")
        kernel.groups_finished += (dispatch.stopped == 0).to(u64)
        kernel.resident -= 1
        with when((kernel.resident == 0) & (kernel.unstarted == 0)):
            model.budget = 0
    offer(model, unit, now)


def _list_wave(model: View, simd: View, index: Value, wave: View, now: Value) -> None:
    kernel, simds = kernel_of(wave), model.part("settings").cu_simds.to(u32)
    life = item(WaveLife, kernel.wave_list, kernel.listed_waves)
    life.start, life.end, life.group = wave.born, now, View(TimedGroup, wave.group).index
    life.compute_unit, life.simd, life.slot = simd.number // simds, simd.number % simds, index
    kernel.listed_waves += 1
    with when(kernel.listed_waves >= WAVES_IN_A_LIST):
        model.budget = 0
