"""Follows the operations that `s_waitcnt` waits for, and finds uses of what has not arrived.

Vector memory operations return in order, and so do those of the LDS. Scalar loads do not.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from wavetank.checks.options import Check
from wavetank.checks.routines.cells import each_chunk
from wavetank.checks.routines.scene import Scene, has, overlap, registers, routine
from wavetank.checks.routines.sightings import party, report
from wavetank.checks.state import (
    LANE_BYTES,
    OUTSTANDING,
    SET_WORDS,
    Area,
    Counter,
    Role,
    Site,
    Symptom,
)
from wavetank.ir.control import counting, give, when
from wavetank.ir.memory import Variable, View, load, store
from wavetank.ir.operations import mask_bits, maximum, trailing_zeros
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, select, value_of

#: In a wave's `areas`: the instruction has reached something other than the LDS.
BEYOND_LDS = 1 << 31
#: A dword's writer is an operation's number, then its counter in one bit, then its wave in four.
_NUMBER_SHIFT, _COUNTER_SHIFT = 5, 4
_COUNTERS = [counter for counter in Counter if counter is not Counter.NONE]


def _operation(wave: View, counter: Value | int, number: Value) -> View:
    first = value_of(counter, u64).to(u64) * OUTSTANDING
    return wave.part("operations", first + number.to(u64) % OUTSTANDING)


@contextmanager
def _each_outstanding(wave: View, counter: Counter) -> Iterator[View]:
    queue = wave.part("queues", counter)
    with when(queue.issued != queue.done), counting(queue.issued - queue.done) as index:
        yield _operation(wave, counter, queue.done + 1 + index)


def _enqueue(on: Scene, counter: Value | int, lanes: Value) -> None:
    wave = on.wave
    queue = wave.part("queues", value_of(counter, u64).to(u64))
    queue.issued = number = queue.issued + 1
    queue.done += (number - queue.done > OUTSTANDING).to(u32)
    operation = _operation(wave, counter, number)
    operation.site, operation.lanes = wave.site, lanes


@routine(needs=Check.WAITCNT)
def issue(on: Scene) -> None:
    """A flat instruction counts twice, and its result comes with the memory that it reached."""
    wave, counter = on.wave, on.site.counter
    store(wave.address_of("pending"), registers(wave, "pending") | registers(on.site, "written"))
    with when(on.plays(Role.FLAT)):
        _enqueue(on, Counter.VECTOR_MEMORY, select(wave.areas & BEYOND_LDS != 0, on.exec, 0))
        _enqueue(on, Counter.LDS, select(has(wave.areas, Area.LDS), on.exec, 0))
        give(constant(0, u32))
    _enqueue(on, counter, select(counter == Counter.SCALAR_MEMORY, -1, on.exec))


@routine(needs=Check.WAITCNT)
def wait(on: Scene) -> None:
    wave, site = on.wave, on.site
    unordered = select(site.lgkmcnt == 0, constant(0, u32), OUTSTANDING)
    pending = Variable(constant(0, u64).broadcast(SET_WORDS))
    for counter, allowed in zip(_COUNTERS, (site.vmcnt, site.lgkmcnt, unordered), strict=True):
        queue = wave.part("queues", counter)
        with when(queue.issued - queue.done > allowed):
            queue.done = queue.issued - allowed
        with _each_outstanding(wave, counter) as operation:
            pending.set(pending.get() | registers(View(Site, operation.site), "written"))
    store(wave.address_of("pending"), pending.get())


@routine(needs=Check.WAITCNT)
def check_registers(on: Scene) -> None:
    """The instruction uses a register that an operation may have yet to write."""
    site = on.site
    read, written = registers(site, "read"), registers(site, "written")
    for counter in _COUNTERS:
        in_order = (site.counter == counter) | on.plays(Role.FLAT)
        is_scalar = counter is Counter.SCALAR_MEMORY
        used = read | (written if is_scalar else select(in_order, 0, written))
        with _each_outstanding(on.wave, counter) as operation:
            earlier = View(Site, operation.site)
            results = registers(earlier, "written")
            lanes = operation.lanes if is_scalar else operation.lanes & on.exec
            with when((lanes != 0) & overlap(used, results)):
                shared = used & results
                word = trailing_zeros(mask_bits(shared != 0)).to(u64)
                report(
                    on,
                    Symptom.EARLY_REGISTER,
                    other=party(on, on.wave.index, earlier.number),
                    lane=trailing_zeros(lanes),
                    deed=~overlap(read, results),
                    place=word * 64 + trailing_zeros(shared[word]),
                    detail=counter,
                )


def next_writer(on: Scene) -> Value:
    """The instruction writes the LDS. Return what stands for it there."""
    counter = (~on.plays(Role.LOADS_TO_LDS)).to(u32)
    queue = on.wave.part("queues", counter.to(u64))
    queue.last_lds_write = number = queue.issued + 1
    return number << _NUMBER_SHIFT | counter << _COUNTER_SHIFT | on.wave.index


def note_lds_write(on: Scene, offset: Value, size: Value) -> None:
    writer = next_writer(on)
    with each_chunk(offset, size) as chunk:
        writers = select(chunk.bytes != 0, writer, chunk.load(on.group.writers))
        store(on.group.writers + chunk.first * 4, writers)


def _has_unwaited_write(queue: View) -> Value:
    return queue.last_lds_write > queue.done


def lds_may_be_early(on: Scene) -> Value:
    loading = _has_unwaited_write(on.wave.part("queues", Counter.VECTOR_MEMORY))
    return loading | (on.group.is_unsettled != 0)


def check_lds_read(on: Scene, offset: Value, size: Value, piece: Value) -> None:
    with when(lds_may_be_early(on), likely=False):
        _check_writers(on, offset, size, piece // LANE_BYTES)


@routine(u64, u64, u64, needs=Check.WAITCNT)
def _check_writers(on: Scene, offset: Value, size: Value, lane: Value) -> None:
    """Another wave's write must have been waited for before the barrier that it has passed."""
    with counting((offset + size + 3) // 4, 1, offset // 4) as dword:
        writer = load(on.group.writers + dword * 4, u32)
        index, counter = writer.field(0, _COUNTER_SHIFT), writer.field(_COUNTER_SHIFT, 1)
        wave, is_own = on.sibling(index), index == on.wave.index
        queue, number = wave.part("queues", counter.to(u64)), writer >> _NUMBER_SHIFT
        done = select(is_own, queue.done, queue.done_at_barrier)
        issued = select(is_own, queue.issued, queue.issued_at_barrier)
        in_order = is_own & (counter == Counter.LDS)
        with when((number > done) & (number <= issued) & ~in_order):
            is_kept = queue.issued - number < OUTSTANDING
            site = View(Site, _operation(wave, counter, number).site).number
            report(
                on,
                Symptom.EARLY_LDS,
                other=party(on, index, select(is_kept, site, 0)),
                lane=lane,
                place=on.group.part("lds").start + maximum(dword * 4, offset),
                detail=counter,
            )
            give(constant(0, u32))


def pass_barrier(group: View, wave: View) -> None:
    for counter in (Counter.VECTOR_MEMORY, Counter.LDS):
        queue = wave.part("queues", counter)
        # A wave does not end until all its operations have.
        queue.done = select(wave.has_ended != 0, queue.issued, queue.done)
        queue.issued_at_barrier, queue.done_at_barrier = queue.issued, queue.done
        group.is_unsettled |= _has_unwaited_write(queue).to(u32)
