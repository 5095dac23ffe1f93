"""Counts what the checks see in the worker's table, which Python reads after each slice."""

from ctypes import sizeof

from wavetank.arithmetic import GOLDEN_RATIO
from wavetank.checks.routines.scene import Scene, copy, routine
from wavetank.checks.state import SIGHTINGS, UNKNOWN_LANE, Entry, Origin, Sighting, Symptom
from wavetank.ir.control import give, loop, when
from wavetank.ir.memory import Variable, View, stack
from wavetank.ir.types import pointer, u32, u64
from wavetank.ir.values import Value, constant, value_of

_SITE_BITS = 28


@routine(u32, u32, u32, result=pointer)
def _count(on: Scene, symptom: Value, site: Value, likeness: Value) -> Value:
    """Return the sighting if it is the first of its kind, for the caller to fill in."""
    worker = on.worker
    key = (symptom.to(u64) << _SITE_BITS | site.to(u64)) << 32 | likeness.to(u64)
    slot = Variable(key * GOLDEN_RATIO >> 32)
    with loop() as probing:
        sighting = worker.part("sightings", slot.get() % SIGHTINGS)
        with when(sighting.key == key):
            sighting.count += 1
            give(constant(0, pointer))
        probing.leave_if(sighting.key == 0)
        slot.set(slot.get() + 1)
    with when(worker.sighting_count == SIGHTINGS - 1):
        give(constant(0, pointer))
    worker.set_element("sighted", worker.sighting_count, slot.get() % SIGHTINGS)
    worker.sighting_count += 1
    sighting.key, sighting.count, sighting.symptom = key, 1, symptom
    sign(on, sighting.part("own"))
    sighting.part("own").site = site
    copy(sighting.address_of("origin"), on.wave.address_of("origin"), sizeof(Origin))
    return sighting.address


def sign(on: Scene, entry: View) -> None:
    """Say which wave and which instruction an entry is of."""
    entry.serial, entry.timeline = on.launch.serial, on.launch.timeline
    entry.group, entry.wave, entry.site = on.group.index, on.wave.index, on.site.number


def party(on: Scene, wave: Value, site: Value | int) -> View:
    """An entry that only names an instruction of a wave in the same work-group."""
    entry = View(Entry, stack(sizeof(Entry)))
    sign(on, entry)
    entry.wave, entry.site, entry.lane, entry.pitch = wave, site, UNKNOWN_LANE, 0
    return entry


def report(
    on: Scene,
    symptom: Symptom | Value,
    *,
    likeness: Value | int = 0,
    own: View | None = None,
    other: View | None = None,
    lane: Value | int = UNKNOWN_LANE,
    deed: Value | int = 0,
    **fields: Value | int,
) -> None:
    """Sightings are alike if their symptoms, instructions and `likeness` are. With an `other`,
    that is its instruction, and whether it is of the same work-group.
    """
    site = on.site.number if own is None else own.site
    if other is not None:
        likeness = other.site << 1 | (other.group == on.group.index).to(u32)
    sighting = View(Sighting, _count(on, symptom, site, value_of(likeness, u32)))
    with when(sighting.address != 0):
        for name, entry in (("own", own), ("other", other)):
            if entry is not None:
                copy(sighting.address_of(name), entry.address, sizeof(Entry))
        sighting.part("own").lane, sighting.part("own").deed = lane, deed
        for name, value in fields.items():
            setattr(sighting, name, value)
