"""The two chips that a guest can have: where their blocks are, and which GPUs they stand for.

Aldebaran's bases are from aldebaran_ip_offset.h, and are built into the driver. MI300X tells the
driver of its own in a discovery table, so those of its further dies are chosen here.
"""

from dataclasses import dataclass
from typing import NamedTuple

from wavetank.config import GpuConfig
from wavetank.errors import UsageError
from wavetank.guest.card.registers import GC_BASES

_MEBIBYTE = 1 << 20
#: The registers that place the frame buffer count in these.
FRAME_BUFFER_UNIT = 16 * _MEBIBYTE
#: The driver needs some for itself, and the BAR must fit below a guest's 40 address bits.
_LEAST_MEMORY, _MOST_MEMORY = 256 * _MEBIBYTE, 256 << 30
_MOST_UNITS_IN_ENGINE = 16
#: The interrupt clients of the SDMA engines (soc15_ih_clientid.h).
_SDMA_CLIENTS = (0x08, 0x09, 0x01, 0x04, 0x05)
#: Each I/O die of MI300X has so many interrupt nodes: its own, and then those of two XCDs.
_NODES_OF_IO_DIE = 4


class Hub(NamedTuple):
    """A memory hub, by the numbers of VM_INVALIDATE_ENG0_SEM and MC_VM_FB_LOCATION_BASE."""

    vm: int
    mc: int

    def at(self, base: int) -> "Hub":
        return Hub(base + self.vm, base + self.mc)


class SdmaEngine(NamedTuple):
    base: int
    client: int
    node: int


@dataclass(frozen=True)
class Chip:
    preset: str
    target: str
    #: Bytes of the registers' BAR.
    register_space: int
    #: For each die that it can have, how far its graphics registers are from those of the first.
    die_offsets: tuple[int, ...]
    most_engines_on_die: int
    gfx_hub: Hub
    mm_hub: Hub
    mm_hub_bases: tuple[int, ...]
    sdma_engines: tuple[SdmaEngine, ...]
    #: How the driver's names for the firmware of the graphics core and of SDMA begin.
    gfx_firmware: str
    sdma_firmware: str
    has_discovery: bool

    def hubs(self, dies: int) -> list[Hub]:
        """That of the first die is the first."""
        graphics = (self.gfx_hub.at(GC_BASES[0] + offset) for offset in self.die_offsets[:dies])
        return [*graphics, *map(self.mm_hub.at, self.mm_hub_bases)]

    def node_of(self, die: int) -> int:
        """What a die's interrupts give as their origin."""
        return _NODES_OF_IO_DIE * (die // 2) + 1 + die % 2 if self.has_discovery else 0


ALDEBARAN = Chip(
    preset="mi210",
    target="gfx90a",
    register_space=512 << 10,
    die_offsets=(0,),
    most_engines_on_die=8,
    gfx_hub=Hub(0x891, 0x980),
    mm_hub=Hub(0xBD1, 0xCC0),
    mm_hub_bases=(0x1A000,),
    sdma_engines=tuple(
        SdmaEngine(base, client, 0)
        for base, client in zip(
            (0x1260, 0x1860, 0x1E000, 0x1E400, 0x1E800), _SDMA_CLIENTS, strict=True
        )
    ),
    gfx_firmware="aldebaran",
    sdma_firmware="aldebaran_sdma",
    has_discovery=False,
)

# In a packet, the driver cuts any number that ends like a graphics register's to 16 bits. So the
# dies lie at multiples of 0x10000, and no other block where it would be taken for one of them.
AQUA_VANJARAM = Chip(
    preset="mi300x",
    target="gfx942",
    register_space=4 << 20,
    die_offsets=(0, *range(0x20000, 0x90000, 0x10000)),
    most_engines_on_die=4,
    gfx_hub=Hub(0x871, 0x95C),
    mm_hub=Hub(0xBB1, 0xC9C),
    mm_hub_bases=tuple(range(0x90000, 0xD0000, 0x10000)),
    sdma_engines=tuple(
        SdmaEngine(0xD4000 + 0x600 * n, _SDMA_CLIENTS[n % 4], _NODES_OF_IO_DIE * (n // 4))
        for n in range(16)
    ),
    gfx_firmware="gc_9_4_3",
    sdma_firmware="sdma_4_4_2",
    has_discovery=True,
)

_BY_DEVICE_ID = {0x740F: ALDEBARAN, 0x74A1: AQUA_VANJARAM}


def chip_of(gpu: GpuConfig) -> Chip:
    """Raises `UsageError` for a GPU that the real driver could not be told of."""
    chip = _BY_DEVICE_ID.get(gpu.pci.device_id)
    if chip is None or chip.target != gpu.target or gpu.memory.integrated:
        offered = " or ".join(f"--gpu {it.preset} ({it.target})" for it in _BY_DEVICE_ID.values())
        raise UsageError(f"--full-system cannot have {gpu.name} ({gpu.target}): use {offered}")
    capacity = gpu.memory.capacity
    if capacity % FRAME_BUFFER_UNIT or not _LEAST_MEMORY <= capacity <= _MOST_MEMORY:
        raise UsageError(
            "with --full-system, memory.capacity is a multiple of 16MiB from 256MiB to 256GiB"
        )
    if (
        gpu.dies > len(chip.die_offsets)
        or gpu.shader_engines > gpu.dies * chip.most_engines_on_die
        or gpu.cu.per_shader_engine > _MOST_UNITS_IN_ENGINE
    ):
        raise UsageError(
            f"with --full-system, {chip.preset} has at most {len(chip.die_offsets)} x "
            f"{chip.most_engines_on_die} shader engines of at most {_MOST_UNITS_IN_ENGINE} compute "
            "units: change cu.count, cu.per_shader_engine or cu.per_die"
        )
    return chip


def units_in_engine(gpu: GpuConfig, die: int, engine: int) -> int:
    """The compute units are dealt out to the dies in turn, and on each to its shader engines."""
    on_die = len(range(die, gpu.cu.count, gpu.dies))
    return len(range(engine, on_die, gpu.shader_engines // gpu.dies))
