"""Guesses where a wave will load next, so that the host can fetch it meanwhile.

A wave mostly moves on by the same distance each time that it comes to an instruction, as does the
next group's wave in its place. The host cannot see that, with other waves' work in between.
"""

from ctypes import sizeof

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.state import REMEMBERED_LOADS, Record
from wavetank.ir.types import i64, u32, u64
from wavetank.ir.values import Value, select
from wavetank.isa.targets import WAVE_SIZE

#: In bytes for each lane. Narrower loads mostly find their lines fetched for a neighbour.
NARROWEST = 8


def next_distance(frame: Frame, first_lane: Value, place: Value) -> Value:
    """In bytes, from `place`, where a chunk loads now. It is 0 unless the last two moves agree."""
    instruction = frame.record.address.to(u64) // (2 * sizeof(Record)) % REMEMBERED_LOADS
    last = frame.wave.part("loads", instruction * (WAVE_SIZE // CHUNK) + first_lane // CHUNK)
    here = place.to(u64).to(u32)
    distance, before = here - last.place, last.distance
    last.place, last.distance = here, distance
    return select(distance == before, distance, 0).signed.to(i64)
