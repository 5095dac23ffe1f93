"""The whole card, as the vfio-user server sees it: each access goes to the block that it is for."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from wavetank.config import GpuConfig
from wavetank.device.failures import Failure
from wavetank.device.machine import Machine
from wavetank.device.words import DWORD
from wavetank.driver.protocol import Status
from wavetank.engine.address_space import BadAddress
from wavetank.errors import WavetankError
from wavetank.guest.card import pci
from wavetank.guest.card.command_processor import CommandProcessor, KernelRing
from wavetank.guest.card.hardware import Hardware
from wavetank.guest.card.kernel_sdma import KernelSdma
from wavetank.guest.card.memory import MemoryFile, Window
from wavetank.guest.card.page_tables import PAGE
from wavetank.guest.card.registers import INVALIDATION_ENGINES, Bus, Vm
from wavetank.guest.card.rom import generate_rom
from wavetank.guest.card.scheduler import Scheduler, SchedulerState
from wavetank.guest.vfio_user import CONFIGURATION_REGION, ROM_REGION, Region


@dataclass
class CardState:
    """All but its memory, while it is at rest."""

    configuration: bytes
    registers: dict[int, int]
    rings: dict[int, KernelRing]
    scheduler: SchedulerState
    waiting_interrupts: list[bytes]


class Card:
    """The kernel's rings are served within the write to their doorbells.

    So the driver's time-outs, which run on the guest's clock, never meet a slow host. A process's
    queues are the machine's, which the caller polls.
    """

    def __init__(self, gpu: GpuConfig, machine: Machine, ram: MemoryFile) -> None:
        hardware = self._hardware = Hardware(gpu, machine.clock, ram)
        self.chip, self.memory = hardware.chip, hardware.memory.device
        self._configuration, self._rom = pci.ConfigurationSpace(gpu), generate_rom(gpu)
        self._scheduler = Scheduler(hardware, machine)
        self._processor = CommandProcessor(hardware, self._scheduler)
        self._sdma = KernelSdma(hardware, self._scheduler.refresh_tables)
        page = self._status_page = MemoryFile("the status page", PAGE)
        #: No real card has this. The library in the guest's programs reads the clock from it.
        self.status = Status.from_address(page.pointer)
        self.regions = {
            pci.MEMORY_BAR: Region(self.memory.size, self.memory.descriptor),
            pci.DOORBELL_BAR: Region(pci.DOORBELL_SPACE),
            pci.STATUS_BAR: Region(page.size, page.descriptor),
            pci.REGISTER_BAR: Region(self.chip.register_space),
            ROM_REGION: Region(len(self._rom)),
            CONFIGURATION_REGION: Region(pci.CONFIGURATION_SIZE),
        }
        # New page table entries need no invalidation, but the driver flushes its writes of them.
        requests = hardware.hubs[0].vm + Vm.INVALIDATE_ENG0_REQ
        for number in (Bus.GPU_HDP_FLUSH_REQ, *range(requests, requests + INVALIDATION_ENGINES)):
            hardware.registers.writers[number] = self._flush
        hardware.registers.writers[Bus.REMAP_HDP_MEM_FLUSH_CNTL] = self._place_flush

    def close(self) -> None:
        self.route_interrupts(None)

    @property
    def waiting(self) -> bool:
        """One of the kernel's rings waits for a write to memory, which only `advance` notices."""
        return self._processor.waiting or self._sdma.waiting

    def advance(self) -> None:
        with _blaming_driver():
            self._processor.advance()
            self._sdma.advance()

    def tidy(self) -> None:
        self._scheduler.tidy()

    def read(self, region: int, offset: int, size: int) -> bytes:
        if region == pci.REGISTER_BAR:
            numbers = range(offset // DWORD, (offset + size + DWORD - 1) // DWORD)
            with _blaming_driver():
                values = [self._hardware.registers[number] for number in numbers]
            content = b"".join(value.to_bytes(DWORD, "little") for value in values)
            return content[offset % DWORD :][:size]
        if region == pci.MEMORY_BAR:
            return self.memory.read(offset, size)
        held = {CONFIGURATION_REGION: self._configuration.content, ROM_REGION: self._rom}
        return bytes(held.get(region, b"")[offset : offset + size]).ljust(size, b"\0")

    def write(self, region: int, offset: int, data: bytes) -> None:
        with _blaming_driver():
            if region == pci.REGISTER_BAR:
                for start in range(0, len(data), DWORD):
                    value = int.from_bytes(data[start : start + DWORD], "little")
                    self._hardware.registers[(offset + start) // DWORD] = value
            elif region == pci.DOORBELL_BAR:
                self._ring(offset // DWORD, int.from_bytes(data, "little"))
            elif region == pci.MEMORY_BAR:
                self.memory.write(offset, data)
            elif region == CONFIGURATION_REGION:
                self._configuration.write(offset, data)

    def map_ram(self, address: int, size: int, offset: int) -> None:
        self._hardware.memory.ram.windows.append(Window(address, size, offset))

    def unmap_ram(self, address: int, size: int) -> None:
        self._hardware.memory.ram.unmap(address, size)

    def route_interrupts(self, eventfd: int | None) -> None:
        self._hardware.interrupts.route(eventfd)

    def save(self) -> CardState:
        hardware = self._hardware
        return CardState(
            bytes(self._configuration.content),
            {int(number): value for number, value in hardware.registers.values.items()},
            self._processor.rings,
            self._scheduler.state,
            list(hardware.interrupts.waiting),
        )

    def restore(self, state: CardState) -> None:
        """The memories are back, and the RAM is on the bus. Configuration comes from QEMU."""
        hardware = self._hardware
        hardware.registers.values = state.registers
        hardware.interrupts.waiting.extend(state.waiting_interrupts)
        self._processor.rings = state.rings
        self._place_flush(hardware.registers[Bus.REMAP_HDP_MEM_FLUSH_CNTL])
        self._sdma.resume()
        self._scheduler.restore(state.scheduler)

    def repeat_interrupt(self) -> None:
        """One that was on its way when the guest was stopped is lost."""
        self._hardware.interrupts.deliver()

    def _flush(self, value: int) -> None:
        self._scheduler.refresh_tables()

    def _place_flush(self, offset: int) -> None:
        self._hardware.registers.writers.setdefault(offset // DWORD, self._flush)

    def _ring(self, doorbell: int, value: int) -> None:
        """A process's doorbell is only a reason to poll: its queue's write index is in memory."""
        if doorbell in self._processor.rings:
            self._processor.ring(doorbell, value)
            self._processor.advance()
        elif doorbell in self._sdma.queues:
            self._sdma.ring(doorbell)
        elif doorbell == self._hardware.interrupts.doorbell:
            self._hardware.interrupts.acknowledge(value)


@contextmanager
def _blaming_driver() -> Iterator[None]:
    """Hardware would hang, and the driver cannot reset this GPU."""
    try:
        yield
    except BadAddress as error:
        raise WavetankError(
            f"the guest's driver has given the GPU a bad address: {error}"
        ) from None
    except Failure as failure:
        raise WavetankError(f"the guest's driver has sent an {failure.report}") from None
