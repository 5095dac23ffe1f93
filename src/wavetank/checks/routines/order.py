"""The happens-before order.

A wave is one thread. Its group has a clock, which stamps every access; a barrier *settles* all
stamps so far. Launches and copies are ordered by a vector clock over the queues. All other order
comes from a wave's reading, with an atomic or a polling load, what another has written: it then
*acquires* the writer's entry, and its *knowledge* is all that can be reached from such nodes.
"""

from ctypes import sizeof

from wavetank.checks.options import Check
from wavetank.checks.routines.scene import Scene, copy, routine
from wavetank.checks.routines.sightings import sign
from wavetank.checks.state import ID_LIMIT, SEARCHED_NODES, Deed, Entry, Log
from wavetank.ir.control import call, give, loop, when
from wavetank.ir.memory import Variable, View, compare_exchange, fetch_and_add, store_atomic
from wavetank.ir.operations import maximum, minimum
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant, select

_YES, _NO = constant(1, u32), constant(0, u32)


def global_log(on: Scene) -> View:
    return View(Log, on.launch.log)


def entry_at(log: View, id: Value) -> View:
    return View(Entry, log.entries + (id - log.base & log.capacity - 1).to(u64) * sizeof(Entry))


def is_forgotten(log: View, id: Value) -> Value:
    """Whether the ring has gone round since, or is about to. No finding comes of such an entry."""
    next = log.next
    return (next - id.to(u64) > (log.capacity - log.capacity // 8).to(u64)) | (next >= ID_LIMIT)


@routine(pointer, u32, u32, needs=Check.RACE)
def add_entry(on: Scene, log_address: Value, deed: Value, previous: Value) -> Value:
    """An entry for the current instruction, by its id."""
    log, wave, group = View(Log, log_address), on.wave, on.group
    number = Variable(log.next)
    is_global = log_address == on.launch.log
    with when(is_global):
        number.set(fetch_and_add(log.address_of("next"), constant(1, u64)))
        group.born = number.get()
        with when(on.launch.has_entries == 0):
            on.launch.has_entries = 1
        group.first_id = select(group.first_id == 0, group.born, group.first_id)
    with when(~is_global):
        log.next += 1
    id = minimum(number.get(), ID_LIMIT - 1).to(u32)
    entry = entry_at(log, id)
    copy(entry.address, wave.address_of("run"), sizeof(Entry))
    sign(on, entry)
    with when(wave.stamp == 0):
        wave.stamp = group.clock = group.clock + 1
    is_complete = (wave.unfenced == 0) | ~is_global
    joins = deed == Deed.JOIN
    entry.stamp = select(joins, 0, wave.stamp)
    entry.released = select(joins, 0, select(is_complete, wave.stamp, wave.unfenced - 1))
    entry.settled, entry.born, entry.deed, entry.in_flight = group.settled, group.born, deed, 0
    entry.knowledge, entry.previous = wave.knowledge, previous
    return id


def joined(on: Scene, first: Value, second: Value) -> Value:
    """A node that leads to two others, of which either may be 0."""
    result = Variable(maximum(first, second))
    with when((first != 0) & (second != 0) & (first != second)):
        result.set(add_entry(on, on.launch.log, Deed.JOIN, first))
        entry_at(global_log(on), result.get()).knowledge = second
    return result.get()


@routine(u32, needs=Check.RACE)
def acquire(on: Scene, node: Value) -> None:
    wave, launch = on.wave, on.launch
    with when((node != 0) & (node != wave.last_acquired)):
        wave.last_acquired = node
        wave.knowledge = joined(on, node, wave.knowledge)
        serial = entry_at(global_log(on), node).serial
        with when((serial != launch.serial) & (serial > launch.acquired)):
            launch.acquired = serial


def acquire_from_lds(on: Scene, entry: View) -> None:
    """Nodes are in the global log, so an entry of the LDS's is copied there."""
    node = add_entry(on, on.launch.log, Deed.JOIN, 0)
    copy(entry_at(global_log(on), node).address, entry.address, sizeof(Entry))
    acquire(on, node)


def in_same_group(on: Scene, entry: View) -> Value:
    return (entry.serial == on.launch.serial) & (entry.group == on.group.index)


def is_plainly_ordered(on: Scene, entry: View) -> Value:
    """By the order of the wave's instructions, by a barrier, or by the queues."""
    within = (entry.wave.to(u32) == on.wave.index) | (entry.stamp <= on.group.settled)
    earlier = entry.serial <= on.launch.element("known", entry.timeline.to(u64))
    return select(entry.serial == on.launch.serial, in_same_group(on, entry) & within, earlier)


@routine(pointer, needs=Check.RACE)
def is_known(on: Scene, target_address: Value) -> Value:
    """Whether the wave's knowledge covers an entry. If that would take long to say, it does."""
    target, worker, log = View(Entry, target_address), on.worker, global_log(on)
    depth, searched = Variable(constant(0, u64)), Variable(constant(0, u64))
    worker.searches += 1

    def follow(node: Value) -> None:
        mark, place = worker.searches << 32 | node.to(u64), node.to(u64) % (4 * SEARCHED_NODES)
        with when((node >= maximum(target.born, 1)) & (worker.element("visited", place) != mark)):
            worker.set_element("visited", place, mark)
            worker.set_element("frontier", depth.get(), node)
            depth.set(depth.get() + 1)

    follow(on.wave.knowledge)
    with loop() as nodes:
        nodes.leave_if(depth.get() == 0)
        depth.set(depth.get() - 1)
        searched.set(searched.get() + 1)
        id = worker.element("frontier", depth.get())
        node = entry_at(log, id)
        with when((searched.get() == SEARCHED_NODES) | is_forgotten(log, id)):
            give(_YES)
        with when(_covers(on, node, target)):
            give(_YES)
        follow(node.knowledge)
        follow(node.previous)
    return _NO


def _covers(on: Scene, node: View, target: View) -> Value:
    # Within a group, whose waves share a cache, a store need not be complete to be seen.
    limit = select(in_same_group(on, node), node.stamp, node.released)
    by_wave = (node.wave == target.wave) & ((target.stamp <= limit) | (target.stamp == node.stamp))
    by_group = (node.group == target.group) & (by_wave | (target.stamp <= node.settled))
    # What other work came after is not kept, so all that began before it is taken to.
    foreign = (node.serial != on.launch.serial) & (target.serial != on.launch.serial)
    return select(node.serial == target.serial, by_group, foreign & (target.serial < node.serial))


def lock(on: Scene) -> None:
    place = global_log(on).address_of("lock")
    with loop() as attempts:
        attempts.leave_if(compare_exchange(place, _NO, _YES) == 0)
        call(on.worker.sched_yield, u32)


def unlock(on: Scene) -> None:
    store_atomic(global_log(on).address_of("lock"), _NO)


@routine(needs=Check.RACE)
def enter_global_sync(on: Scene) -> None:
    """A wave that waits runs the instruction again, and has then nothing new to release."""
    with when(on.real.sync_round == 0):
        on.wave.stamp = 0
        lock(on)
        on.launch.global_sync = add_entry(on, on.launch.log, Deed.SWAP, on.launch.global_sync)
        unlock(on)


@routine(needs=Check.RACE)
def leave_global_sync(on: Scene) -> None:
    lock(on)
    acquire(on, on.launch.global_sync)
    unlock(on)
