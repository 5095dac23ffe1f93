"""What the card's blocks share, and the registers that need no block of their own."""

from functools import partial

from wavetank.config import GpuConfig
from wavetank.device.clock import Clock
from wavetank.device.words import DWORD
from wavetank.guest.card import discovery
from wavetank.guest.card.chips import FRAME_BUFFER_UNIT, chip_of, units_in_engine
from wavetank.guest.card.interrupts import InterruptRing
from wavetank.guest.card.memory import GuestRam, MemoryFile
from wavetank.guest.card.page_tables import KernelSpace, Physical
from wavetank.guest.card.registers import (
    ALL_ONES,
    INVALIDATION_ENGINES,
    Bus,
    EngineSelect,
    Gc,
    Mc,
    MemoryIndex,
    MemoryPartitionStatus,
    PartitionControl,
    RegisterFile,
    Sdma,
    ShaderArrayConfig,
    Strap,
    Vm,
)

#: Where the frame buffer is among the driver's addresses.
_FRAME_BUFFER = 2 << 40
_ASIC_IS_INITIALISED = 0x200
_BOOT_IS_COMPLETE = 1 << 31
_SDMA_IS_IDLE = 1
_ONE_MEMORY_PARTITION = 1
_MEMORY_INDEX_BITS = 31


class Hardware:
    """A card as its firmware leaves it at power-on."""

    def __init__(self, gpu: GpuConfig, clock: Clock, ram: MemoryFile) -> None:
        self.gpu, self.chip = gpu, chip_of(gpu)
        self.die_offsets = self.chip.die_offsets[: gpu.dies]
        self.hubs = self.chip.hubs(gpu.dies)
        self.registers = RegisterFile()
        # A BAR's size is a power of two.
        device = MemoryFile("the GPU's memory", 1 << (gpu.memory.capacity - 1).bit_length())
        self.memory = Physical(device, GuestRam(ram))
        self.kernel_space = KernelSpace(self.memory, self.registers, self.hubs[0])
        self.interrupts = InterruptRing(self.registers, self.memory.ram)
        self._clock = clock
        self._wire_bus()
        self._wire_hubs()
        for die, offset in enumerate(self.die_offsets):
            self._wire_die(die, offset)
        for engine in self.chip.sdma_engines:
            self.registers.fix(engine.base + Sdma.STATUS_REG, _SDMA_IS_IDLE)
        if self.chip.has_discovery:
            table = discovery.discovery_table(self.chip, gpu)
            device.write(gpu.memory.capacity - discovery.DISTANCE_FROM_END, table)

    def _wire_bus(self) -> None:
        registers = self.registers
        registers.values[Bus.BIOS_SCRATCH_7] = _ASIC_IS_INITIALISED
        registers.fix(Bus.RCC_CONFIG_MEMSIZE, self.gpu.memory.capacity >> 20)
        registers.fix(Bus.GPU_HDP_FLUSH_DONE, ALL_ONES)
        registers.readers[Bus.MM_DATA] = self._read_indexed_memory
        registers.writers[Bus.MM_DATA] = self._write_indexed_memory
        registers.readers[Bus.PCIE_DATA2] = lambda: registers[self._indexed_register]
        registers.writers[Bus.PCIE_DATA2] = self._write_indexed_register
        if self.chip.has_discovery:
            status = MemoryPartitionStatus(nps_mode=_ONE_MEMORY_PARTITION)
            registers.fix(Bus.PARTITION_MEM_STATUS, int(status))
            # The first revision is gfx941.
            registers.fix(Bus.RCC_DEV0_EPF0_STRAP0, int(Strap(revision=1)))
            registers.fix(Bus.PARTITION_MEM_CAP, _ONE_MEMORY_PARTITION)
            registers.fix(Bus.MP0_SMN_C2PMSG_33, _BOOT_IS_COMPLETE)

    def _wire_hubs(self) -> None:
        """Semaphores are always free, and invalidations over at once."""
        last = _FRAME_BUFFER + self.gpu.memory.capacity - 1
        for hub in self.hubs:
            self.registers[hub.mc + Mc.FB_LOCATION_BASE] = _FRAME_BUFFER // FRAME_BUFFER_UNIT
            self.registers[hub.mc + Mc.FB_LOCATION_TOP] = last // FRAME_BUFFER_UNIT
            for engine in range(INVALIDATION_ENGINES):
                self.registers.fix(hub.vm + Vm.INVALIDATE_ENG0_SEM + engine, 1)
                self.registers.fix(hub.vm + Vm.INVALIDATE_ENG0_ACK + engine, ALL_ONES)

    def _wire_die(self, die: int, offset: int) -> None:
        registers = self.registers
        registers.fix(offset + Gc.RLC_SAFE_MODE, 0)
        registers.readers[offset + Gc.CC_GC_SHADER_ARRAY_CONFIG] = partial(self._fuses, die)
        registers.writers[offset + Gc.RLC_CAPTURE_GPU_CLOCK_COUNT] = partial(self._capture, offset)
        if self.chip.has_discovery:
            registers[offset + Gc.CP_HYP_XCP_CTL] = int(PartitionControl(die, self.gpu.dies))

    def _fuses(self, die: int) -> int:
        select = EngineSelect.of(self.registers[self.die_offsets[die] + Gc.GRBM_GFX_INDEX])
        units = units_in_engine(self.gpu, die, select.shader_engine)
        return int(ShaderArrayConfig(inactive_units=ALL_ONES << units))

    def _capture(self, offset: int, _: int) -> None:
        high, low = divmod(self._clock.now, 1 << 32)
        self.registers[offset + Gc.RLC_GPU_CLOCK_COUNT_LSB] = low
        self.registers[offset + Gc.RLC_GPU_CLOCK_COUNT_MSB] = high

    @property
    def _indexed_register(self) -> int:
        """Beyond the data register itself, which would lead round in a circle."""
        number = self.registers.wide(Bus.PCIE_INDEX2, Bus.PCIE_INDEX2_HI) // DWORD
        return -1 if number == Bus.PCIE_DATA2 else number

    def _write_indexed_register(self, value: int) -> None:
        self.registers[self._indexed_register] = value

    @property
    def _indexed_offset(self) -> int:
        index = MemoryIndex.of(self.registers[Bus.MM_INDEX])
        return self.registers[Bus.MM_INDEX_HI] << _MEMORY_INDEX_BITS | index.offset

    def _read_indexed_memory(self) -> int:
        return int.from_bytes(self.memory.device.read(self._indexed_offset, DWORD), "little")

    def _write_indexed_memory(self, value: int) -> None:
        self.memory.device.write(self._indexed_offset, value.to_bytes(DWORD, "little"))
