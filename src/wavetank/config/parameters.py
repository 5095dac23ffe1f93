"""A GPU as the sum of its groups of parameters, and every parameter under its dotted key."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import reduce
from typing import Any

from wavetank.arithmetic import divide_up
from wavetank.config.compute import (
    CommandProcessor,
    ComputeUnits,
    Dispatcher,
    LocalDataShare,
    MatrixCores,
    VectorAlu,
)
from wavetank.config.declaring import parameter
from wavetank.config.kinds import (
    Choice,
    Count,
    Kind,
    Label,
    Value,
)
from wavetank.config.memory_system import (
    DmaEngines,
    HostLink,
    InstructionCache,
    Memory,
    MemorySideCache,
    Paging,
    ScalarCache,
    SecondLevelCache,
    Translation,
    VectorCache,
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


@dataclass(frozen=True)
class Pci:
    device_id: int = parameter(
        Count(1, 0xFFFF, hexadecimal=True), "PCI device id, by which libraries pick kernels"
    )
    revision: int = parameter(
        Count(0, 0xFF, hexadecimal=True), "PCI revision; with the id it gives the product's name"
    )


@dataclass(frozen=True, kw_only=True)
class GpuConfig:
    """One GPU, with every parameter resolved."""

    name: str = parameter(Label(63), "what messages and results call this GPU")
    target: str = parameter(Choice(tuple(PRESET_OF_TARGET)), "instruction set, as LLVM names it")
    command: CommandProcessor
    dispatcher: Dispatcher
    cu: ComputeUnits
    alu: VectorAlu
    matrix: MatrixCores
    lds: LocalDataShare
    l1: VectorCache
    scalar_cache: ScalarCache
    instruction_cache: InstructionCache
    l2: SecondLevelCache
    l3: MemorySideCache
    tlb: Translation
    memory: Memory
    dma: DmaEngines
    link: HostLink
    paging: Paging
    pci: Pci

    @property
    def dies(self) -> int:
        """The fewest XCDs that hold the compute units."""
        return divide_up(self.cu.count, self.cu.per_die or self.cu.count)

    @property
    def shader_engines(self) -> int:
        """The fewest shader engines that hold the compute units, the same number on each die."""
        on_each_die = divide_up(self.cu.count, self.dies)
        return self.dies * divide_up(on_each_die, self.cu.per_shader_engine)


@dataclass(frozen=True)
class Parameter:
    """One declaration, under its dotted key."""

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


PARAMETERS = {each.key: each for each in _declared(GpuConfig)}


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
