"""How the model keeps a work-group's tapes ahead of its waves.

It learns what a job has written only when a wave needs more, however soon the job has run.
"""

from ctypes import sizeof

from wavetank.ir.control import block, give, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import minimum
from wavetank.ir.types import pointer, u16, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.timing.model import jobs
from wavetank.timing.model.common import call_routine
from wavetank.timing.state import SHORT_BUDGET, TimedGroup, TimedWave
from wavetank.timing.tape import LEAD, MAX_GROUP_WAVES, NOBODY, TAPE_STRIDE

#: The wave, whether it is at a hold, and the cycle.
PARAMETERS = (pointer, u32, u64)

#: A group's first job is short, since the model soon waits for it.
_FIRST_LEAD = 512
#: A later job is about so many times as long as an average first one.
_LATER_WEIGHT = 4


def tape_of(group: View, member: Value) -> Value:
    return group.address + (sizeof(TimedGroup) + member.to(u64) * TAPE_STRIDE)


def begin(model: View, kernel: View, unit: View, group: View) -> None:
    """Order a new group's first job."""
    recording, zeros = group.part("recording"), constant(0, u16).broadcast(MAX_GROUP_WAVES)
    for place in (group.address_of("taken"), group.address_of("known")):
        store(place, zeros)
    store(recording.address_of("written"), zeros)
    store(recording.address_of("limits"), zeros + _FIRST_LEAD)
    recording.recorder, recording.index = kernel.address_of("recorder"), group.index
    recording.tapes, recording.compute_unit = tape_of(group, constant(0, u64)), unit.number
    recording.identity = unit.identity
    recording.running, recording.resumed = (1 << group.waves) - 1, NOBODY
    recording.memory = recording.held = recording.at_barrier = recording.is_halted = 0
    group.lead = recording.lead = LEAD
    group.job = jobs.request(model, recording, group.waves)


def order(model: View, group: View) -> None:
    """For a group that has no job."""
    _set_limits(group)
    group.job = jobs.request(model, group.part("recording"), group.waves * _LATER_WEIGHT)


def extend(model: View, wave_address: Value, resumes: Value, now: Value) -> None:
    """A wave is at the end of what is known of its tape. Return 0 if the kernel has halted."""
    wave = View(TimedWave, wave_address)
    group = View(TimedGroup, wave.group)
    recording = group.part("recording")
    with block() as extended:
        with when((group.job != 0) & (resumes == 0), likely=True):
            jobs.await_job(model, group.job)
            extended.leave()
        # With no other job left, this one needs no place in the queue.
        jobs.await_all(model)
        group.lead = recording.lead
        with when(resumes != 0):
            recording.resumed, recording.now = wave.member, now
            # A queue or the host may be waiting for what the wave writes.
            model.budget = minimum(model.budget, SHORT_BUDGET)
        _set_limits(group)
        call_routine(model, "record", u32, recording.address)
    group.job, group.paused, group.lead = 0, recording.running, recording.lead
    store(group.address_of("known"), load(recording.address_of("written"), u16, MAX_GROUP_WAVES))
    give((recording.is_halted == 0).to(u32))


def _set_limits(group: View) -> None:
    taken = load(group.address_of("taken"), u16, MAX_GROUP_WAVES)
    store(group.part("recording").address_of("limits"), taken + group.lead.to(u16))
