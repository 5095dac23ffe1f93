"""The machine as KFD describes it in sysfs: node 0 is the host, and each GPU is one more."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wavetank.config import GpuConfig
from wavetank.driver.linux import host_memory
from wavetank.isa.targets import TARGETS, WAVE_SIZE

Properties = Mapping[str, int]

AMD_VENDOR_ID = 0x1002
FIRST_RENDER_MINOR = 128
GWS_SLOTS = 64
#: The waves of a compute unit that may have scratch.
SCRATCH_SLOTS = 32

_HEAP_SYSTEM, _HEAP_PUBLIC_FRAME_BUFFER = 0, 1
_LINK_PCIE, _LINK_XGMI = 2, 11
_CACHE_DATA, _CACHE_INSTRUCTION, _CACHE_OF_GPU = 1, 2, 8
_WATCH_POINTS = 1 << 7 | 2 << 8
_DOORBELL_TYPE_2 = 2 << 12
_SRAM_ECC, _SVM, _QUEUE_EXCEPTIONS = 1 << 26, 1 << 27, 1 << 29
_HIVE_ID = 0x7761_7665

#: The command processor's firmware, by which the runtime picks features. From 177 on, gfx942's
#: reclaims scratch asynchronously, which this device does not.
FIRMWARE = {"gfx908": 65, "gfx90a": 92, "gfx942": 150}
_VEGA_FIRMWARE = 468
_SDMA_FIRMWARE = {"gfx908": 18, "gfx90a": 9, "gfx942": 22}
_VEGA_SDMA_FIRMWARE = 434

#: What real nodes report and the runtime reads, but which is 0 for the host.
_ZERO_FOR_HOST = (
    "simd_count caches_count cpu_core_id_base simd_id_base max_waves_per_simd lds_size_in_kb "
    "gds_size_in_kb num_gws wave_front_size array_count simd_arrays_per_engine cu_per_simd_array "
    "simd_per_cu max_slots_scratch_cu gfx_target_version vendor_id device_id location_id domain "
    "drm_render_minor hive_id num_sdma_engines num_sdma_xgmi_engines num_sdma_queues_per_engine "
    "num_cp_queues p2p_links_count max_engine_clk_ccompute"
)


@dataclass(frozen=True)
class Node:
    """One GPU of the run."""

    index: int
    config: GpuConfig

    @property
    def number(self) -> int:
        return self.index + 1

    @property
    def gpu_id(self) -> int:
        return 0x1000 + self.index

    @property
    def render_minor(self) -> int:
        return FIRST_RENDER_MINOR + self.index

    @property
    def pci_address(self) -> str:
        """Each GPU has a bus to itself."""
        return f"0000:{self.number:02x}:00.0"

    @property
    def unique_id(self) -> int:
        return _HIVE_ID << 32 | self.number

    @property
    def first_simd_id(self) -> int:
        return 0x8000_0000 + 0x1000 * self.number


def topology_files(nodes: Sequence[Node]) -> dict[str, str]:
    """The text of each file, by its path below `topology`."""
    files = {
        "generation_id": "1\n",
        "system_properties": _text({"platform_oem": 0, "platform_id": 0, "platform_rev": 0}),
    }
    files |= _node_files(
        0,
        gpu_id=0,
        name="",
        properties=dict.fromkeys(_ZERO_FOR_HOST.split(), 0) | {"cpu_cores_count": _processors()},
        mem_banks=[_memory_bank(_HEAP_SYSTEM, host_memory(), bus_bits=64, clock_mhz=0)],
        io_links=[_link(_LINK_PCIE, 0, node.number) for node in nodes],
    )
    for node in nodes:
        memory = node.config.memory
        peers = [_link(_LINK_XGMI, node.number, peer.number) for peer in nodes if peer is not node]
        files |= _node_files(
            node.number,
            gpu_id=node.gpu_id,
            name=node.config.name,
            properties=_gpu_properties(node, in_hive=bool(peers)),
            mem_banks=[
                _memory_bank(
                    _HEAP_PUBLIC_FRAME_BUFFER, memory.capacity, memory.bus_bits, memory.clock_mhz
                )
            ],
            io_links=[_link(_LINK_PCIE, node.number, 0), *peers],
            caches=_caches(node),
        )
    return files


def _processors() -> int:
    return os.cpu_count() or 1


def _text(properties: Properties) -> str:
    return "".join(f"{key} {value}\n" for key, value in properties.items())


def _node_files(
    number: int, *, gpu_id: int, name: str, properties: Properties, **groups: list[Properties]
) -> dict[str, str]:
    counts = {f"{group}_count": len(members) for group, members in groups.items()}
    files = {
        "gpu_id": f"{gpu_id}\n",
        "name": f"{name}\n",
        "properties": _text({**properties, **counts}),
    }
    for group, members in groups.items():
        files |= {f"{group}/{i}/properties": _text(member) for i, member in enumerate(members)}
    return {f"nodes/{number}/{path}": text for path, text in files.items()}


def _gpu_properties(node: Node, in_hive: bool) -> Properties:
    gpu = node.config
    target = TARGETS[gpu.target]
    major, minor, stepping = target.version
    capability = _WATCH_POINTS | _DOORBELL_TYPE_2 | _SVM | _QUEUE_EXCEPTIONS
    return {
        # An APU too reports no cores, or the runtime would keep rings and signals to itself.
        "cpu_cores_count": 0,
        "simd_count": gpu.cu.count * gpu.cu.simds,
        "p2p_links_count": 0,
        "cpu_core_id_base": 0,
        "simd_id_base": node.first_simd_id,
        "max_waves_per_simd": gpu.cu.waves_per_simd,
        "lds_size_in_kb": gpu.lds.size // 1024,
        "gds_size_in_kb": 0,
        "num_gws": GWS_SLOTS,
        "wave_front_size": WAVE_SIZE,
        "array_count": gpu.shader_engines,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": gpu.cu.per_shader_engine,
        "simd_per_cu": gpu.cu.simds,
        "max_slots_scratch_cu": SCRATCH_SLOTS,
        "gfx_target_version": major * 10_000 + minor * 100 + stepping,
        "vendor_id": AMD_VENDOR_ID,
        "device_id": gpu.pci.device_id,
        "location_id": node.number << 8,
        "domain": 0,
        "drm_render_minor": node.render_minor,
        "hive_id": _HIVE_ID if in_hive else 0,
        "num_sdma_engines": 2,
        "num_sdma_xgmi_engines": 2 if in_hive else 0,
        "num_sdma_queues_per_engine": 8,
        "num_cp_queues": 24,
        "max_engine_clk_fcompute": gpu.cu.clock_mhz,
        "local_mem_size": 0,
        "fw_version": FIRMWARE.get(gpu.target, _VEGA_FIRMWARE),
        "capability": capability | (_SRAM_ECC if target.sram_ecc else 0),
        "debug_prop": 0,
        "sdma_fw_version": _SDMA_FIRMWARE.get(gpu.target, _VEGA_SDMA_FIRMWARE),
        "unique_id": node.unique_id,
        "num_xcc": gpu.dies,
        "max_engine_clk_ccompute": 0,
    }


def _memory_bank(heap_type: int, size: int, bus_bits: int, clock_mhz: int) -> Properties:
    return {
        "heap_type": heap_type,
        "size_in_bytes": size,
        "flags": 0,
        "width": bus_bits,
        "mem_clk_max": clock_mhz,
    }


def _link(kind: int, start: int, end: int) -> Properties:
    return {
        "type": kind,
        "version_major": 0,
        "version_minor": 0,
        "node_from": start,
        "node_to": end,
        "weight": 15 if kind == _LINK_XGMI else 20,
        "min_latency": 0,
        "max_latency": 0,
        "min_bandwidth": 0,
        "max_bandwidth": 0,
        "recommended_transfer_size": 0,
        "flags": 1,
    }


def _caches(node: Node) -> list[Properties]:
    """One cache of each kind. Hardware lists every instance; the runtime reads the first."""
    gpu = node.config
    kinds = (
        (1, _CACHE_DATA, gpu.l1.size, gpu.l1.line_size),
        (1, _CACHE_INSTRUCTION, gpu.instruction_cache.size, 64),
        (1, _CACHE_DATA, gpu.scalar_cache.size, 64),
        (2, _CACHE_DATA, gpu.l2.size, gpu.l2.line_size),
        (3, _CACHE_DATA, gpu.l3.size, 64),
    )
    return [
        {
            "processor_id_low": node.first_simd_id,
            "level": level,
            "size": size // 1024,
            "cache_line_size": line_size,
            "cache_lines_per_tag": 0,
            "association": 0,
            "latency": 0,
            "type": kind | _CACHE_OF_GPU,
        }
        for level, kind, size, line_size in kinds
        if size
    ]
