"""Lays out the model's state for one GPU, from its parameters."""

import ctypes
import mmap
from typing import Any

from wavetank.config import GpuConfig
from wavetank.config.parameters import PARAMETERS
from wavetank.engine.geometry import round_up
from wavetank.engine.native import address_of, dense_memory
from wavetank.timing.instructions import (
    ALU_KINDS,
    MATRIX_KINDS,
    SCALAR_MEMORY_KINDS,
    VECTOR_MEMORY_KINDS,
    Kind,
)
from wavetank.timing.model.cache import BYTES_PER_WAY, SECTORS, WAY_GROUP
from wavetank.timing.state import (
    CODE_LINE,
    NEVER,
    SCALAR_LINE,
    SECTOR,
    TICKS,
    WHEEL_BUCKETS,
    CacheArray,
    Channel,
    ComputeUnit,
    Die,
    Kernel,
    Model,
    Settings,
    Simd,
    TimedWave,
    Unit,
)

_L2_TLB_WAYS = 16
_HOST_LINE, _BLOCK = 64, 256 << 20
_UNITS = {
    Kind.SCALAR: Unit.SCALAR,
    Kind.BRANCH: Unit.BRANCH,
    Kind.LDS: Unit.LDS,
    Kind.GLOBAL_SYNC: Unit.LDS,
    Kind.BARRIER: Unit.CONTROL,
    Kind.END: Unit.CONTROL,
    **dict.fromkeys(ALU_KINDS, Unit.VECTOR),
    **dict.fromkeys(MATRIX_KINDS, Unit.MATRIX),
    **dict.fromkeys(SCALAR_MEMORY_KINDS, Unit.SCALAR_MEMORY),
    **dict.fromkeys(VECTOR_MEMORY_KINDS, Unit.VECTOR_MEMORY),
}


def _settings(gpu: GpuConfig) -> Settings:
    settings = Settings(dies=gpu.dies)
    for key, parameter in PARAMETERS.items():
        if hasattr(Settings, name := key.replace(".", "_")):
            setattr(settings, name, parameter.value_in(gpu))
    for kind, unit in _UNITS.items():
        settings.units[kind] = unit
    for kind in ALU_KINDS:
        own = getattr(gpu.alu, f"{kind.name.lower()}_cycles")
        settings.costs[kind] = max(own, gpu.cu.issue_cycles)
    settings.costs[Kind.SCALAR] = gpu.cu.issue_cycles
    for kind in MATRIX_KINDS:
        settings.costs[kind] = getattr(gpu.matrix, f"{kind.name.lower().partition('_')[2]}_rate")
    _set_rates(settings, gpu)
    return settings


def _set_rates(settings: Settings, gpu: GpuConfig) -> None:
    megahertz, memory = gpu.cu.clock_mhz, gpu.memory
    settings.sector_size = sector = min(SECTOR, gpu.l1.line_size)
    settings.read_sectors = (1 << gpu.l1.line_size // sector) - 1

    def ticks(bytes_per_cycle: float, size: int = sector) -> int:
        return max(round(size * TICKS / bytes_per_cycle), 1)

    def per_cycle(gigabytes_per_second: float) -> float:
        return gigabytes_per_second * 1000 / megahertz

    def cycles(nanoseconds: int) -> int:
        return nanoseconds * megahertz // 1000

    working = max(cycles(memory.between_refreshes_ns), 1)
    settings.refresh_cycles = cycles(memory.refresh_ns)
    settings.refresh_period = working + settings.refresh_cycles
    settings.refresh_stagger = settings.refresh_period // memory.channels
    peak = memory.peak_bytes_per_us / megahertz
    # The efficiencies are over all time, so between refreshes a channel goes faster.
    channel = peak / memory.channels * settings.refresh_period / working
    settings.memory_read_ticks = ticks(channel * memory.read_efficiency / 100)
    settings.memory_write_ticks = ticks(channel * memory.write_efficiency / 100)
    settings.l1_fill_ticks = ticks(gpu.l1.width, gpu.l1.line_size)
    settings.l2_read_ticks = ticks(gpu.l2.read_width, gpu.l1.line_size)
    settings.l2_write_ticks = ticks(gpu.l2.write_width)
    settings.fabric_ticks = ticks(per_cycle(gpu.l2.fabric_bandwidth))
    settings.l3_ticks = ticks(per_cycle(gpu.l3.bandwidth) / memory.channels)
    settings.link_ticks = ticks(per_cycle(gpu.link.bandwidth))
    requests = sector * gpu.link.request_size / gpu.link.read_size
    settings.link_request_ticks = round(requests * TICKS / per_cycle(gpu.link.bandwidth))
    settings.memory_latency = cycles(memory.latency_ns)
    settings.link_latency = cycles(gpu.link.latency_ns)
    engines = gpu.shader_engines // gpu.dies
    settings.wave_dispatch_ticks = gpu.dispatcher.wave_cycles * TICKS // engines


class Hardware:
    """The state of one GPU's model, and the memory that holds it."""

    def __init__(self, gpu: GpuConfig) -> None:
        self._gpu = gpu
        self._memory: list[mmap.mmap] = []
        self._free = range(0)
        self.caches: dict[str, Any] = {}
        self.model = model = self.array(Model, 1)[0]
        model.settings = _settings(gpu)
        self.kernels = self.array(Kernel, gpu.command.queues)
        self.dies = self.array(Die, gpu.dies)
        model.kernels, model.dies = ctypes.addressof(self.kernels), ctypes.addressof(self.dies)
        for die in self.dies:
            die.wake = NEVER
        self._build_compute_units()
        self._build_caches()
        model.l2_free = self._words(gpu.dies * gpu.l2.banks)
        model.l3_free = self._words(gpu.memory.channels)
        model.channels = ctypes.addressof(self.array(Channel, gpu.memory.channels))
        model.wheel_words = -(-(gpu.cu.count * gpu.cu.simds + gpu.dies) // 64)
        model.visits = self._words((model.wheel_words + 1) * 64)
        model.wheel = self._words(WHEEL_BUCKETS * model.wheel_words)

    def array(self, element: Any, count: int) -> Any:
        """The model's time goes to the host's cache and TLB misses, so its arrays lie together."""
        size = round_up(ctypes.sizeof(element) * count, _HOST_LINE)
        if len(self._free) < size:
            self._memory.append(memory := dense_memory(max(size, _BLOCK)))
            self._free = range(address_of(memory), address_of(memory) + len(memory))
        address, self._free = self._free[0], self._free[size:]
        return (element * count).from_address(address)

    def empty_caches(self, *names: str) -> None:
        for name in names:
            ctypes.memset(self.caches[name], 0, ctypes.sizeof(self.caches[name]))

    def _words(self, count: int) -> int:
        return ctypes.addressof(self.array(ctypes.c_uint64, count))

    def _build_compute_units(self) -> None:
        gpu, cu = self._gpu, self._gpu.cu
        units, simds = self.array(ComputeUnit, cu.count), self.array(Simd, cu.count * cu.simds)
        waves = self.array(TimedWave * cu.waves_per_simd, len(simds))
        misses = self.array(ctypes.c_uint64 * gpu.l1.misses, cu.count)
        self.model.compute_units, self.model.simds = map(ctypes.addressof, (units, simds))
        # Where the dies cannot be equal, the first have one more, as the dispatcher expects.
        dies = sorted(number % gpu.dies for number in range(cu.count))
        for number, unit in enumerate(units):
            unit.number, unit.die = number, dies[number]
            unit.scalar_cache = number // gpu.scalar_cache.shared_by
            unit.instruction_cache = number // gpu.instruction_cache.shared_by
            unit.simds = ctypes.addressof(simds[number * cu.simds])
            unit.misses = ctypes.addressof(misses[number])
        for number, simd in enumerate(simds):
            simd.number, simd.wake, simd.waves = number, NEVER, ctypes.addressof(waves[number])
            simd.next_wave = simd.waves
            simd.compute_unit = ctypes.addressof(units[number // cu.simds])

    def _build_caches(self) -> None:
        gpu, count, tlb = self._gpu, self._gpu.cu.count, self._gpu.tlb
        request, page = gpu.l1.line_size, tlb.page_size
        self._cache("l1", count, gpu.l1.size, request, gpu.l1.ways)
        for name, line in (("scalar_cache", SCALAR_LINE), ("instruction_cache", CODE_LINE)):
            cache = getattr(gpu, name)
            self._cache(name, -(-count // cache.shared_by), cache.size, line, cache.ways)
        banks, line = gpu.l2.banks, max(gpu.l2.line_size, request)
        self._cache("l2", gpu.dies * banks, gpu.l2.size // banks, line, gpu.l2.ways)
        self.model.dirty_sets = self._words(-(-banks * self.model.l2.sets // 64))
        self._cache("l3", 1, gpu.l3.size, SECTORS * self.model.settings.sector_size, gpu.l3.ways)
        self._cache("l1_tlb", count, tlb.l1_entries * page, page, tlb.l1_entries)
        self._cache("l2_tlb", gpu.dies, tlb.l2_entries * page, page, _L2_TLB_WAYS)

    def _cache(self, name: str, instances: int, size: int, line_size: int, ways: int) -> None:
        lines = max(size // line_size, 1)
        ways = min(ways, lines)
        sets, padded = lines // ways, round_up(ways, WAY_GROUP)
        self.caches[name] = memory = self.array(
            ctypes.c_uint8 * BYTES_PER_WAY, instances * sets * padded
        )
        array = CacheArray(ctypes.addressof(memory), sets, ways, padded, line_size.bit_length() - 1)
        setattr(self.model, name, array)
