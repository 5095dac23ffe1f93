"""Sets up a work-group's waves as the hardware's dispatcher does."""

from wavetank.binary.kernel import LARGEST_GROUP
from wavetank.engine.geometry import LDS_OFFSET, SCRATCH_OFFSET, VGPRS_OFFSET, WAVES_OFFSET
from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.state import (
    LOCAL,
    PRESET_SGPRS,
    ROW_SIZE,
    SCC_REGISTER,
    ZERO_REGISTER,
    Status,
    WaveState,
)
from wavetank.ir.control import call, counting, when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import join, minimum
from wavetank.ir.types import pointer, u16, u32, u64
from wavetank.ir.values import Value, constant, select, vector
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_BASE
from wavetank.isa.operands import EXEC, FLAT_SCRATCH
from wavetank.isa.targets import WAVE_SIZE

_ID_FIELDS = ("v0", "v1", "v2")
_PACKED_ID_BITS = 10
_FIRST_WAVE_FLAG = 1 << 31
#: Enough for multiplying by a reciprocal to be exact, with both numbers at most 1,024.
_RECIPROCAL_BITS = 20


def wave_of(group: View, plan: View, index: Value) -> View:
    return View(WaveState, group.address + (WAVES_OFFSET + index.to(u64) * plan.wave_stride))


def count_waves(plan: View, index: Value) -> Value:
    """A group at the grid's edge may have fewer than the others."""
    x, y, z = _sizes(plan, _coordinates(plan, index))
    return (x * y * z + WAVE_SIZE - 1) // WAVE_SIZE


def start_group(worker: View, plan: View, group: View, index: Value) -> None:
    ids = _coordinates(plan, index)
    sizes = _sizes(plan, ids)
    items = sizes[0] * sizes[1] * sizes[2]
    waves = (items + WAVE_SIZE - 1) // WAVE_SIZE
    group.waves = group.live_waves = waves
    group.waves_at_barrier = 0
    unit = index.to(u32) % plan.compute_units
    _prepare_item_ids(item_ids := worker.part("item_ids"), plan, sizes)
    has_rows = (plan.id_dimensions > 1) & (plan.packed_ids == 0)
    first = wave_of(group, plan, constant(0, u32))
    first.worker, first.mode = worker.address, plan.mode
    record = call(worker.part("routines").locate, pointer, first.address, plan.entry)
    origin = first.record_origin
    with counting(waves) as number:
        wave = wave_of(group, plan, number)
        wave.record, wave.record_origin = record, origin
        wave.worker, wave.group_index, wave.index = worker.address, index, number
        wave.compute_unit = unit
        _reset(wave, plan)
        _set_region(wave.part("lds"), LDS_APERTURE, plan.lds_size, group.address + LDS_OFFSET)
        scratch = wave.address + SCRATCH_OFFSET
        _set_region(wave.part("scratch"), SCRATCH_BASE, plan.scratch_size, scratch)
        info = waves | select(number == 0, constant(_FIRST_WAVE_FLAG, u32), 0)
        _set_sgprs(wave, plan, ids, info, minimum(items - number * WAVE_SIZE, WAVE_SIZE))
        _copy_item_ids(wave, item_ids, number, 0)
        with when(has_rows):
            for register in (1, 2):
                _copy_item_ids(wave, item_ids, number, register)


def _coordinates(plan: View, index: Value) -> list[Value]:
    across, down = (plan.element("groups", axis).to(u64) for axis in range(2))
    row = index // across
    return [id.to(u32) for id in (index % across, row % down, row // down)]


def _sizes(plan: View, ids: list[Value]) -> list[Value]:
    sizes = []
    for axis, id in enumerate(ids):
        whole = plan.element("group", axis)
        sizes.append(minimum(whole, plan.element("grid", axis) - id * whole))
    return sizes


def _reset(wave: View, plan: View) -> None:
    wave.status, wave.mode, wave.lds_size = Status.READY, plan.mode, plan.lds_size
    wave.instructions = wave.stalled_cycles = 0
    wave.trap_status = wave.sync_round = wave.repeated_polls = wave.clock_reads = 0


def _set_region(region: View, start: int, size: Value, host: Value) -> None:
    region.start, region.size, region.host, region.descriptor = start, size, host, LOCAL
    region.uncached = 0


def _set_sgprs(wave: View, plan: View, ids: list[Value], info: Value, lanes: Value) -> None:
    store(wave.address_of("sgprs"), load(plan.address_of("sgprs"), u32, PRESET_SGPRS))
    for axis, id in enumerate(ids):
        wave.set_element("sgprs", plan.element("id_sgprs", axis), id)
    wave.set_element("sgprs", plan.info_sgpr, info)
    pairs = {
        EXEC.slot: constant(-1, u64) >> WAVE_SIZE - lanes,
        FLAT_SCRATCH.slot: plan.flat_scratch,
        SCC_REGISTER: constant(0, u64),
        ZERO_REGISTER: constant(0, u64),
    }
    for number, value in pairs.items():
        store(wave.address_of("sgprs", number), value)


def _prepare_item_ids(ids: View, plan: View, sizes: list[Value]) -> None:
    """Most groups have the shape of the one before."""
    dimensions, packed = plan.id_dimensions, plan.packed_ids != 0
    shape = join(join(sizes[0].to(u16), sizes[1].to(u16)), dimensions * 2 + packed)
    with when(shape != ids.shape, likely=False):
        ids.shape = shape
        reciprocals = [constant(1 << _RECIPROCAL_BITS, u32) // size + 1 for size in sizes[:2]]
        with counting(LARGEST_GROUP, CHUNK) as first:
            item = vector(range(CHUNK), u32) + first.to(u32)
            row = item * reciprocals[0] >> _RECIPROCAL_BITS
            plane = row * reciprocals[1] >> _RECIPROCAL_BITS
            x = item - row * sizes[0]
            y = select(dimensions > 1, row - plane * sizes[1], 0)
            z = select(dimensions > 2, plane, 0)
            v0 = select(packed, x | y << _PACKED_ID_BITS | z << 2 * _PACKED_ID_BITS, x)
            for field, values in zip(_ID_FIELDS, (v0, y, z), strict=True):
                store(ids.address_of(field, first), values)


def _copy_item_ids(wave: View, ids: View, number: Value, register: int) -> None:
    lanes = load(ids.address_of(_ID_FIELDS[register], number * WAVE_SIZE), u32, WAVE_SIZE)
    store(wave.address + (VGPRS_OFFSET + register * ROW_SIZE), lanes)
