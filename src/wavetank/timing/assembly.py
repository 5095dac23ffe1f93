"""Lays out the model's state for one GPU, from its parameters."""

import ctypes
import mmap
from typing import Any

from wavetank.arithmetic import divide_up, round_up
from wavetank.config import GpuConfig
from wavetank.config.parameters import PARAMETERS
from wavetank.engine.native import address_of, dense_memory
from wavetank.ir.host import CACHE_LINE
from wavetank.timing.instructions import (
    ALU_KINDS,
    MATRIX_KINDS,
    SCALAR_MEMORY_KINDS,
    VECTOR_MEMORY_KINDS,
    Kind,
)
from wavetank.timing.model.cache import BYTES_PER_WAY, SECTORS, padded_ways
from wavetank.timing.model.slots import empty_keys
from wavetank.timing.state import (
    CODE_LINE,
    MAX_WAVE_SLOTS,
    NEVER,
    NO_KEY,
    PATTERNS,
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
    Pattern,
    Settings,
    Simd,
    TimedWave,
    Unit,
)
from wavetank.timing.tape import Mark

_L2_TLB_WAYS = 16
_BLOCK = 256 << 20
_UNITS: dict[int, Unit] = {
    Kind.SCALAR: Unit.SCALAR,
    Kind.BRANCH: Unit.BRANCH,
    Kind.LDS: Unit.LDS,
    Kind.GLOBAL_SYNC: Unit.LDS,
    Kind.BARRIER: Unit.CONTROL,
    Kind.END: Unit.CONTROL,
    **dict.fromkeys(Mark, Unit.FEED),
    **dict.fromkeys(ALU_KINDS, Unit.VECTOR),
    **dict.fromkeys(MATRIX_KINDS, Unit.MATRIX),
    **dict.fromkeys(SCALAR_MEMORY_KINDS, Unit.SCALAR_MEMORY),
    **dict.fromkeys(VECTOR_MEMORY_KINDS, Unit.VECTOR_MEMORY),
}


def settings_of(gpu: GpuConfig) -> Settings:
    settings = Settings(dies=gpu.dies, has_dies=gpu.dies > 1, has_l3=gpu.l3.size > 0)
    settings.slot_count = round_up(gpu.cu.waves_per_simd, MAX_WAVE_SLOTS // 2)
    for key, parameter in PARAMETERS.items():
        if hasattr(Settings, name := key.replace(".", "_")):
            setattr(settings, name, parameter.value_in(gpu))
    for kind, unit in _UNITS.items():
        settings.units[kind] = unit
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


def caches_of(gpu: GpuConfig) -> dict[str, tuple[int, CacheArray]]:
    """For each array of caches, how many they are and their layout, as yet with no memory."""
    count, tlb, banks = gpu.cu.count, gpu.tlb, gpu.l2.banks
    request, page = gpu.l1.line_size, tlb.page_size
    caches = {
        "l1": (count, _array(gpu.l1.size, request, gpu.l1.ways)),
        "l2": (
            gpu.dies * banks,
            _array(gpu.l2.size // banks, max(gpu.l2.line_size, request), gpu.l2.ways),
        ),
        "l3": (1, _array(gpu.l3.size, SECTORS * min(SECTOR, request), gpu.l3.ways)),
        "l1_tlb": (count, _array(tlb.l1_entries * page, page, tlb.l1_entries)),
        "l2_tlb": (gpu.dies, _array(tlb.l2_entries * page, page, _L2_TLB_WAYS)),
    }
    for name, line in (("scalar_cache", SCALAR_LINE), ("instruction_cache", CODE_LINE)):
        cache = getattr(gpu, name)
        caches[name] = divide_up(count, cache.shared_by), _array(cache.size, line, cache.ways)
    return caches


def _array(size: int, line_size: int, ways: int) -> CacheArray:
    """An absent cache gets one line."""
    lines = max(size // line_size, 1)
    ways = min(ways, lines)
    return CacheArray(None, lines // ways, ways, padded_ways(ways), line_size.bit_length() - 1)


def dies_of_units(gpu: GpuConfig) -> list[int]:
    """Where the dies cannot be equal, the first have one more, as the dispatcher expects."""
    return sorted(number % gpu.dies for number in range(gpu.cu.count))


def wave_slots(gpu: GpuConfig) -> int:
    """It also bounds the resident work-groups: one stays while any of its waves has a slot."""
    return gpu.cu.count * gpu.cu.simds * gpu.cu.waves_per_simd


class Hardware:
    """The state of one GPU's model, and the memory that holds it."""

    def __init__(self, gpu: GpuConfig) -> None:
        self._gpu = gpu
        self._memory: list[mmap.mmap] = []
        self._free = range(0)
        self.caches: dict[str, Any] = {}
        self.model = model = self.array(Model, 1)[0]
        model.settings = settings_of(gpu)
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
        model.simd_words, die_words = (
            divide_up(it, 64) for it in (gpu.cu.count * gpu.cu.simds, gpu.dies)
        )
        model.bucket_words = model.simd_words + die_words
        model.wheel = self._words(WHEEL_BUCKETS * model.bucket_words)
        model.visits, model.due_dies = self._words(model.simd_words * 64), self._words(die_words)
        model.patterns = ctypes.addressof(self.array(Pattern, PATTERNS))
        # Each resident work-group has one job at most.
        model.jobs.mask = (1 << wave_slots(gpu).bit_length()) - 1
        model.jobs.queue = self._words(model.jobs.mask + 1)

    def array(self, element: Any, count: int) -> Any:
        """The model's time goes to the host's cache and TLB misses, so its arrays lie together."""
        size = round_up(ctypes.sizeof(element) * count, CACHE_LINE)
        # A lookup in a small set reads beyond it.
        if len(self._free) < size + CACHE_LINE:
            self._memory.append(memory := dense_memory(max(size + CACHE_LINE, _BLOCK)))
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
        dies = dies_of_units(gpu)
        for number, unit in enumerate(units):
            unit.number, unit.die = number, dies[number]
            unit.identity = (number - dies.index(unit.die)) * gpu.dies + unit.die
            unit.scalar_cache = number // gpu.scalar_cache.shared_by
            unit.instruction_cache = number // gpu.instruction_cache.shared_by
            unit.simds = ctypes.addressof(simds[number * cu.simds])
            unit.misses = ctypes.addressof(misses[number])
        keys = Simd(keys=tuple(empty_keys())).keys
        for number, simd in enumerate(simds):
            simd.number, simd.next, simd.waves = number, NO_KEY, ctypes.addressof(waves[number])
            simd.keys = keys
            simd.compute_unit = ctypes.addressof(units[number // cu.simds])

    def _build_caches(self) -> None:
        for name, (instances, array) in caches_of(self._gpu).items():
            ways = instances * array.sets * array.padded_ways
            self.caches[name] = self.array(ctypes.c_uint8 * BYTES_PER_WAY, ways)
            array.memory = ctypes.addressof(self.caches[name])
            setattr(self.model, name, array)
        words = divide_up(self._gpu.l2.banks * self.model.l2.sets, 64)
        self.model.dirty_sets, self.model.far_sets = self._words(words), self._words(words)
