"""DS instructions that use the LDS's crossbar to move values between lanes, and no memory."""

from collections.abc import Iterator

from wavetank.ir.control import each_set_bit, when
from wavetank.ir.memory import load, stack, store
from wavetank.ir.operations import shuffle
from wavetank.ir.permutation import permute
from wavetank.ir.types import boolean, u32, u64
from wavetank.ir.values import constant, select
from wavetank.isa.machine import Lanes, Wave
from wavetank.isa.operands import EXEC, Binder, Operand
from wavetank.isa.registry import opcode, vector
from wavetank.isa.semantics.memory.lds import offsets
from wavetank.isa.semantics.memory.transfers import data_register
from wavetank.isa.semantics.vector.moves import read_lane
from wavetank.isa.targets import WAVE_SIZE

_QUAD_MODE, _ROTATE_MODE, _FFT_MODE = 0x8000, 0xC000, 0xE000
_GROUP = 32


def _swizzle_source(pattern: int, lane: int) -> int:
    """Patterns work within each half of the wave, so `lane` is below 32."""
    mask, middle, top = pattern % _GROUP, (pattern >> 5) % _GROUP, (pattern >> 10) % _GROUP
    if pattern >= _FFT_MODE:
        mirrored = sum((lane >> bit & 1) << 4 - bit for bit in range(5))
        return mirrored >> mask.bit_count() | lane & mask
    if pattern >= _ROTATE_MODE:
        rotated = lane - middle if top & 1 else lane + middle
        return lane & mask | rotated % _GROUP & ~mask
    if pattern >= _QUAD_MODE:
        return lane - lane % 4 + (pattern >> lane % 4 * 2) % 4
    return (lane & mask | middle) ^ top


def _swizzle_sources(binder: Binder) -> tuple[int, ...]:
    pattern = binder.fields["offset0"] | binder.fields["offset1"] << 8
    half = [_swizzle_source(pattern, lane) for lane in range(_GROUP)]
    return (*half, *(source + _GROUP for source in half))


def _active(wave: Wave) -> Iterator[Lanes]:
    """The whole wave at once. A full one needs no masks, so the caller's body is emitted twice."""
    lanes, is_full = wave.all_lanes(), wave.read(EXEC, u64) == -1
    with when(is_full, likely=True):
        yield lanes
    with when(~is_full, likely=False):
        yield lanes.only(wave.read(EXEC, u64).view(boolean, WAVE_SIZE))


@opcode(data_register("vdst"), vector("addr"), _swizzle_sources)
def ds_swizzle_b32(wave: Wave, result: Operand, value: Operand, sources: tuple[int, ...]) -> None:
    for lanes in _active(wave):
        lanes.write(result, shuffle(select(lanes.active, lanes.read(value, u32), 0), sources))


@opcode(data_register("vdst"), vector("addr"), data_register("data0"), offsets)
def ds_bpermute_b32(
    wave: Wave, result: Operand, address: Operand, value: Operand, offset: Operand
) -> None:
    for lanes in _active(wave):
        sources = (lanes.read(address, u32) + lanes.read(offset, u32)) // 4 % WAVE_SIZE
        lanes.write(result, permute(select(lanes.active, lanes.read(value, u32), 0), sources))


@opcode(data_register("vdst"), vector("addr"), data_register("data0"), offsets)
def ds_permute_b32(
    wave: Wave, result: Operand, address: Operand, value: Operand, offset: Operand
) -> None:
    received = stack(WAVE_SIZE * u32.size)
    store(received, constant(0, u32).broadcast(WAVE_SIZE))
    with each_set_bit(wave.read(EXEC, u64)) as lane:
        target = (read_lane(wave, address, lane) + wave.read(offset, u32)) // 4 % WAVE_SIZE
        store(received + target * u32.size, read_lane(wave, value, lane))
    for lanes in _active(wave):
        lanes.write(result, load(received, u32, WAVE_SIZE))
