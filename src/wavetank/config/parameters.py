"""Every parameter of a GPU, declared once with its range, unit and description."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, is_dataclass
from functools import reduce
from typing import Any

from wavetank.config.kinds import (
    Choice,
    Count,
    GiB,
    KiB,
    Kind,
    Label,
    MiB,
    Size,
    Switch,
    TiB,
    Value,
)

#: Each target, oldest first, and the preset that its name stands for.
PRESET_OF_TARGET = {
    "gfx900": "vega64",
    "gfx902": "raven",
    "gfx906": "radeon-vii",
    "gfx908": "mi100",
    "gfx90a": "mi210",
    "gfx942": "mi300x",
}

_CLOCK = Count(1, 10_000, "MHz")
_LINE = Size(32, 256, step=1, power_of_two=True)


def _parameter(kind: Kind, description: str) -> Any:
    return field(metadata={"kind": kind, "description": description})


def _parts(whole: int, part: int) -> int:
    return -(-whole // part)


@dataclass(frozen=True)
class ComputeUnits:
    count: int = _parameter(Count(1, 1024), "compute units in the whole GPU")
    per_shader_engine: int = _parameter(Count(1, 32), "compute units that fill a shader engine")
    per_die: int = _parameter(Count(0, 1024), "compute units that fill an XCD; 0 for a single die")
    clock_mhz: int = _parameter(_CLOCK, "shader clock")
    simds: int = _parameter(Count(1, 8), "SIMDs in a compute unit")
    waves_per_simd: int = _parameter(Count(1, 16), "wave slots in a SIMD")
    vgprs_per_simd: int = _parameter(Count(64, 4096), "vector registers in a SIMD, of 64 lanes")
    sgprs_per_simd: int = _parameter(Count(112, 4096), "scalar registers in a SIMD")
    barriers: int = _parameter(Count(1, 128), "work-groups of several waves in a compute unit")


@dataclass(frozen=True)
class LocalDataShare:
    size: int = _parameter(Size(KiB, 64 * KiB), "local data share of a compute unit")


@dataclass(frozen=True)
class VectorCache:
    size: int = _parameter(Size(KiB, 16 * MiB), "vector data cache of a compute unit")
    line_size: int = _parameter(_LINE, "line of the vector data cache")


@dataclass(frozen=True)
class ScalarCache:
    size: int = _parameter(Size(KiB, 16 * MiB), "one scalar data cache")


@dataclass(frozen=True)
class InstructionCache:
    size: int = _parameter(Size(KiB, 16 * MiB), "one instruction cache")


@dataclass(frozen=True)
class SecondLevelCache:
    size: int = _parameter(Size(KiB, GiB), "L2 cache of one die")
    line_size: int = _parameter(_LINE, "line of the L2 cache")


@dataclass(frozen=True)
class MemorySideCache:
    size: int = _parameter(Size(0, 2 * GiB), "memory-side cache (Infinity Cache); 0 for none")


@dataclass(frozen=True)
class Memory:
    capacity: int = _parameter(Size(16 * MiB, 4 * TiB, step=4 * KiB), "device memory")
    clock_mhz: int = _parameter(_CLOCK, "memory clock")
    bus_bits: int = _parameter(Count(32, 65_536, "bits"), "width of the memory bus")
    integrated: bool = _parameter(Switch(), "the GPU is an APU, on the same memory as the host")


@dataclass(frozen=True)
class Pci:
    device_id: int = _parameter(
        Count(1, 0xFFFF, hexadecimal=True), "PCI device id, by which libraries pick kernels"
    )
    revision: int = _parameter(
        Count(0, 0xFF, hexadecimal=True), "PCI revision; with the id it gives the product's name"
    )


@dataclass(frozen=True, kw_only=True)
class GpuConfig:
    """One GPU, with every parameter resolved."""

    name: str = _parameter(Label(63), "what messages and results call this GPU")
    target: str = _parameter(Choice(tuple(PRESET_OF_TARGET)), "instruction set, as LLVM names it")
    cu: ComputeUnits
    lds: LocalDataShare
    l1: VectorCache
    scalar_cache: ScalarCache
    instruction_cache: InstructionCache
    l2: SecondLevelCache
    l3: MemorySideCache
    memory: Memory
    pci: Pci

    @property
    def dies(self) -> int:
        """The fewest XCDs that hold the compute units."""
        return _parts(self.cu.count, self.cu.per_die or self.cu.count)

    @property
    def shader_engines(self) -> int:
        """The fewest shader engines that hold the compute units, the same number on each die."""
        on_each_die = _parts(self.cu.count, self.dies)
        return self.dies * _parts(on_each_die, self.cu.per_shader_engine)


@dataclass(frozen=True)
class Parameter:
    """One declaration above, under its dotted key."""

    key: str
    kind: Kind
    description: str

    def value_in(self, gpu: GpuConfig) -> Value:
        value: Any = reduce(getattr, self.key.split("."), gpu)
        assert isinstance(value, Value)
        return value


def _declared(group: Any, prefix: str = "") -> Iterator[Parameter]:
    for member in fields(group):
        if is_dataclass(member.type):
            yield from _declared(member.type, f"{prefix}{member.name}.")
        else:
            yield Parameter(prefix + member.name, **member.metadata)


PARAMETERS = {parameter.key: parameter for parameter in _declared(GpuConfig)}


def _build(group: Any, values: Mapping[str, Value], prefix: str = "") -> Any:
    return group(
        **{
            member.name: _build(member.type, values, f"{prefix}{member.name}.")
            if is_dataclass(member.type)
            else values[prefix + member.name]
            for member in fields(group)
        }
    )


def build_gpu(values: Mapping[str, Value]) -> GpuConfig:
    """The GPU that has these checked values, one for each key of `PARAMETERS`."""
    gpu: GpuConfig = _build(GpuConfig, values)
    return gpu
