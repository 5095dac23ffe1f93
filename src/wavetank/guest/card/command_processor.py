"""The kernel's own compute queues: the KIQ, the HIQ and its rings, all of which hold PM4 packets.

They take no time on the device's clock.
"""

from collections.abc import Iterator
from ctypes import sizeof
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from wavetank.device.sdma_queue import POLL_FUNCTIONS
from wavetank.device.words import DWORD, read_word, write_word
from wavetank.errors import WavetankError
from wavetank.guest.card import pm4_packets as pm4
from wavetank.guest.card.descriptors import QUEUE_REGISTERS_OFFSET, QueueRegisters
from wavetank.guest.card.hardware import Hardware
from wavetank.guest.card.interrupts import Client, Interrupt, Source
from wavetank.guest.card.registers import DoorbellControl, Gc, QueueSelect
from wavetank.guest.card.scheduler import Listed, Scheduler

#: WRITE_DATA and COPY_DATA reach memory by any of these.
_MEMORY = (1, 2, 5)
#: Numbers below this are of the registers of the queue's own die.
_OWN_DIE = 0x10000
_MOST_NESTED = 3

#: Work that yields whenever it has to wait.
Steps = Iterator[None]


class Slot(NamedTuple):
    die: int
    me: int
    pipe: int
    queue: int

    @property
    def ring_id(self) -> int:
        """How an interrupt names it."""
        return self.queue << 4 | self.me << 2 | self.pipe


@dataclass
class KernelRing:
    """The indices count dwords, and never wrap."""

    slot: Slot
    address: int
    size: int
    read_pointer: int
    read_index: int = 0
    write_index: int = 0


class CommandProcessor:
    def __init__(self, hardware: Hardware, scheduler: Scheduler) -> None:
        self._hardware, self._scheduler = hardware, scheduler
        self._registers, self._space = hardware.registers, hardware.kernel_space
        #: By their doorbells.
        self.rings: dict[int, KernelRing] = {}
        self._busy: dict[int, Steps] = {}
        for die, offset in enumerate(hardware.die_offsets):
            active, dequeue = offset + Gc.CP_HQD_ACTIVE, offset + Gc.CP_HQD_DEQUEUE_REQUEST
            self._registers.readers[active] = partial(self._is_active, die)
            self._registers.writers[active] = partial(self._activate, die)
            self._registers.writers[dequeue] = partial(self._dequeue, die)

    @property
    def waiting(self) -> bool:
        return bool(self._busy)

    def ring(self, doorbell: int, write_index: int) -> None:
        ring = self.rings[doorbell]
        ring.write_index = write_index
        if doorbell not in self._busy:
            self._busy[doorbell] = self._consume(ring)

    def advance(self) -> None:
        for doorbell, steps in list(self._busy.items()):
            try:
                next(steps)
            except StopIteration:
                self._busy.pop(doorbell, None)

    def _selected(self, die: int) -> Slot:
        select = QueueSelect.of(self._registers[self._hardware.die_offsets[die] + Gc.GRBM_GFX_CNTL])
        return Slot(die, select.me, select.pipe, select.queue)

    def _is_active(self, die: int) -> int:
        return any(ring.slot == self._selected(die) for ring in self.rings.values())

    def _activate(self, die: int, active: int) -> None:
        self._dequeue(die, 1)
        if active:
            first = self._hardware.die_offsets[die] + Gc.CP_MQD_BASE_ADDR
            self._load(self._selected(die), self._registers.block(first, QueueRegisters))

    def _dequeue(self, die: int, requested: int) -> None:
        for doorbell, ring in list(self.rings.items()):
            if requested and ring.slot == self._selected(die):
                self._unload(doorbell)

    def _load(self, slot: Slot, queue: QueueRegisters, doorbell: int | None = None) -> None:
        if queue.vmid or queue.is_aql:
            raise WavetankError(
                "the guest's driver has loaded a process's queue itself, as with sched_policy=2; "
                "only the hardware scheduler's run lists are supported"
            )
        doorbell = queue.doorbell.index if doorbell is None else doorbell
        # Every die is given the one HIQ, and the first acts for all.
        if doorbell not in self.rings or self.rings[doorbell].slot.die >= slot.die:
            place = queue.ring_address, queue.ring_size, queue.read_pointer
            self.rings[doorbell] = KernelRing(slot, *place)

    def _unload(self, doorbell: int) -> None:
        self.rings.pop(doorbell, None)
        self._busy.pop(doorbell, None)

    def _consume(self, ring: KernelRing) -> Steps:
        while size := (ring.write_index - ring.read_index) * DWORD:
            if not 0 < size <= ring.size:
                raise WavetankError(
                    f"the guest's driver has moved a ring's write index from {ring.read_index} to "
                    f"{ring.write_index}, and the ring holds {ring.size // DWORD}"
                )
            start = ring.read_index * DWORD % ring.size
            commands = self._space.read(ring.address + start, min(size, ring.size - start))
            commands += self._space.read(ring.address, size - len(commands))
            yield from self._execute(commands, ring.slot, 0)
            ring.read_index += size // DWORD
            write_word(self._space, ring.read_pointer, (start + size) % ring.size // DWORD, DWORD)

    def _execute(self, commands: bytes, slot: Slot, depth: int) -> Steps:
        for packet, data in pm4.packets_in(commands):
            match packet:
                case pm4.WaitRegMem():
                    yield from self._wait(packet, slot)
                case pm4.IndirectBuffer() if packet.vmid:
                    raise pm4.unsupported(packet, "only ROCm's queues can run a process's work")
                case pm4.IndirectBuffer() if depth < _MOST_NESTED:
                    nested = self._space.read(packet.address, packet.dwords * DWORD)
                    yield from self._execute(nested, slot, depth + 1)
                case _:
                    self._perform(packet, data, slot)

    def _perform(self, packet: pm4.Packet, data: bytes, slot: Slot) -> None:
        match packet:
            case pm4.Ignored():
                pass
            case pm4.WriteData() if packet.destination in _MEMORY:
                self._space.write(packet.address, data)
            case pm4.WriteData() if packet.destination == pm4.REGISTER:
                self._set(slot, packet.address, data, step=not packet.stays_at_address)
            case pm4.SetRegisters():
                self._set(slot, Gc.UCONFIG_START + packet.first, data)
            case pm4.CopyData() if packet.source == pm4.REGISTER and packet.destination in _MEMORY:
                first = self._register(slot, packet.source_address)
                value = self._registers.wide(first) if packet.is_wide else self._registers[first]
                write_word(self._space, packet.destination_address, value, DWORD << packet.is_wide)
            case pm4.ReleaseMem() if packet.data_select <= 2:
                self._release(packet, slot)
            case pm4.InvalidateTlbs():
                self._scheduler.refresh_tables()
            case pm4.MapQueues() if packet.sdma_engine is None:
                place = packet.descriptor + QUEUE_REGISTERS_OFFSET
                image = self._space.read(place, sizeof(QueueRegisters))
                chosen = Slot(slot.die, packet.me + 1, packet.pipe, packet.queue)
                self._load(chosen, QueueRegisters.from_buffer_copy(image), packet.doorbell)
            case pm4.UnmapQueues() if packet.selection == pm4.Selection.BY_DOORBELL:
                self._unload(DoorbellControl.of(packet.which).index)
            case pm4.UnmapQueues():
                pasid = packet.which if packet.selection == pm4.Selection.BY_PASID else None
                self._scheduler.preempt(pasid, reset=packet.action == pm4.RESET_QUEUES)
            case pm4.QueryStatus():
                write_word(self._space, packet.address, packet.data)
            case pm4.RunList():
                self._scheduler.run(list(self._listed(packet)))
            case _:
                raise pm4.unsupported(packet, f"its fields are {bytes(packet).hex(' ', DWORD)}")

    def _register(self, slot: Slot, number: int) -> int:
        is_graphics = Gc.GRBM_GFX_CNTL <= number < _OWN_DIE
        return number + self._hardware.die_offsets[slot.die] * is_graphics

    def _set(self, slot: Slot, first: int, data: bytes, *, step: bool = True) -> None:
        for index, value in enumerate(memoryview(data).cast("I")):
            self._registers[self._register(slot, first + index * step)] = value

    def _wait(self, packet: pm4.WaitRegMem, slot: Slot) -> Steps:
        if (holds := POLL_FUNCTIONS.get(packet.function)) is None:
            raise pm4.unsupported(packet, f"there is no function {packet.function}")
        if packet.writes_first:
            self._registers[self._register(slot, packet.first)] = packet.reference

        def value() -> int:
            if packet.in_memory:
                return read_word(self._space, packet.second << 32 | packet.first, DWORD)
            number = packet.second if packet.writes_first else packet.first
            return self._registers[self._register(slot, number)]

        while not holds(value() & packet.mask, packet.reference & packet.mask):
            yield

    def _release(self, packet: pm4.ReleaseMem, slot: Slot) -> None:
        data = packet.data.to_bytes(2 * DWORD, "little")[: packet.data_select * DWORD]
        self._space.write(packet.address, data)
        if packet.interrupts:
            origin = Client.COMMAND_PROCESSOR, Source.END_OF_PIPE, slot.ring_id
            node = self._hardware.chip.node_of(slot.die)
            self._hardware.interrupts.post(Interrupt(*origin, node=node, data=packet.context))

    def _listed(self, run_list: pm4.RunList) -> Iterator[Listed]:
        process = None
        commands = self._space.read(run_list.address, run_list.dwords * DWORD)
        for packet, _ in pm4.packets_in(commands):
            match packet:
                case pm4.MapProcess():
                    process = packet
                case pm4.MapQueues() if process is not None:
                    queue = packet.descriptor, packet.doorbell, packet.write_pointer
                    yield Listed(process.pasid, process.page_table, *queue, packet.sdma_engine)
                # With more queues than slots the list chains to itself, so that all get turns.
                case pm4.RunList() if packet.address == run_list.address:
                    pass
                case _:
                    raise pm4.unsupported(packet, "it has no place in a run list")
