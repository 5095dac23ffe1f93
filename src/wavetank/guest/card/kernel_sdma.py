"""The kernel's own SDMA rings, with the packets that only it sends (vega10_sdma_pkt_open.h).

They clear and move buffers and write page tables, take no time on the device's clock, and appear
in no trace.
"""

import math
from collections.abc import Callable
from ctypes import sizeof
from enum import IntEnum
from functools import partial
from typing import Annotated

import numpy as np

from wavetank.device import sdma_packets as packets
from wavetank.device.clock import Clock
from wavetank.device.failures import Cause, Failure
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.device.sdma_queue import SdmaQueue, Steps
from wavetank.device.words import DWORD
from wavetank.driver import linux
from wavetank.driver.layout import U16, U32, U64, layout
from wavetank.guest.card.chips import SdmaEngine
from wavetank.guest.card.hardware import Hardware
from wavetank.guest.card.interrupts import Interrupt, Source
from wavetank.guest.card.registers import RING_SHIFT, DoorbellControl, RingControl, Sdma


class _Opcode(IntEnum):
    WRITE = 2
    INDIRECT = 4
    PTE_PDE = 12
    SRBM_WRITE = 14


@layout
class _Write(packets.Packet):
    """The data follows."""

    flags: U16
    address: U64
    last_dword: Annotated[U32, 20]


@layout
class _Indirect(packets.Packet):
    vmid: Annotated[U16, 4]
    address: U64
    dwords: Annotated[U32, 20]
    save_area: U64


@layout
class _Entries(packets.Packet):
    """Page table entries whose addresses go up in steps."""

    flags: U16
    address: U64
    attributes: U64
    first: U64
    step: U64
    last_entry: Annotated[U32, 19]


@layout
class _RegisterWrite(packets.Packet):
    flags: U16
    register: U32
    value: U32


class _Trap:
    """The `Listener` of a ring."""

    def __init__(self, hardware: Hardware, engine: SdmaEngine) -> None:
        self._interrupts, self._engine = hardware.interrupts, engine

    def interrupt(self, hint: int) -> None:
        engine = self._engine
        self._interrupts.post(
            Interrupt(engine.client, Source.SDMA_TRAP, node=engine.node, data=hint)
        )

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        raise failure


class _KernelQueue(SdmaQueue):
    layouts = packets.LAYOUTS | {
        (_Opcode.WRITE, 0): _Write,
        (_Opcode.INDIRECT, 0): _Indirect,
        (_Opcode.PTE_PDE, 0): _Entries,
        (_Opcode.SRBM_WRITE, 0): _RegisterWrite,
    }

    def __init__(self, hardware: Hardware, engine: SdmaEngine, ring: Ring) -> None:
        process = Process(0, hardware.kernel_space, _Trap(hardware, engine))
        super().__init__(process, 0, ring, Clock())
        self._registers = hardware.registers

    def _execute(self, packet: packets.Packet) -> Steps:
        match packet:
            case _Write():
                size = (packet.last_dword + 1) * DWORD
                content = self._peek(sizeof(packet) + size)
                self._space.write(packet.address, content[sizeof(packet) :])
                self._read_index += size
            case _Entries():
                steps = np.arange(packet.last_entry + 1, dtype=np.uint64) * packet.step
                entries = steps + packet.first | packet.attributes
                self._space.write(packet.address, entries.tobytes())
            case _RegisterWrite():
                self._registers[packet.register] = packet.value
            case _Indirect():
                yield from self._call(packet)
            case _:
                yield from super()._execute(packet)

    def _call(self, buffer: _Indirect) -> Steps:
        if buffer.vmid:
            reason = "INDIRECT for a process, whose work only ROCm's queues can run"
            raise Failure(Cause.UNSUPPORTED, f"unsupported SDMA packet: {reason}")
        outer = self._ring, self._read_index
        self._ring, self._read_index = Ring(buffer.address, buffer.dwords * DWORD, 0, 0), 0
        while self._read_index < self._ring.size:
            kind = self._layout()
            yield from self._execute(kind.from_buffer_copy(self._peek(sizeof(kind))))
            self._read_index += sizeof(kind)
        self._ring, self._read_index = outer

    def _repeat(self, address: int, element: bytes, size: int) -> Steps:
        """The driver wipes each buffer that it frees. That gives its pages back to the host."""
        pointer = self._space.pointer(address, size, write=True)
        if any(element) or pointer is None or (pointer | size) % linux.PAGE_SIZE:
            yield from super()._repeat(address, element, size)
        else:
            linux.discard(pointer, size)


class KernelSdma:
    """`after_work` is called when page tables may have been written."""

    def __init__(self, hardware: Hardware, after_work: Callable[[], None]) -> None:
        self._hardware, self._after_work = hardware, after_work
        #: By their doorbells.
        self.queues: dict[int, SdmaQueue] = {}
        for engine in hardware.chip.sdma_engines:
            hardware.registers.writers[engine.base + Sdma.GFX_RB_CNTL] = partial(self._set, engine)

    @property
    def waiting(self) -> bool:
        return any(queue.waiting for queue in self.queues.values())

    def ring(self, doorbell: int) -> None:
        queue = self.queues[doorbell]
        queue.fetch()
        if queue.advance(math.inf):
            self._after_work()

    def advance(self) -> None:
        for doorbell in [doorbell for doorbell, queue in self.queues.items() if queue.waiting]:
            self.ring(doorbell)

    def resume(self) -> None:
        """The registers and the memory have been restored, and the rings' indices are in that."""
        for engine in self._hardware.chip.sdma_engines:
            if RingControl.of(self._hardware.registers[engine.base + Sdma.GFX_RB_CNTL]).enable:
                self._start(engine, self._ring_of(engine))

    def _set(self, engine: SdmaEngine, control: int) -> None:
        if not RingControl.of(control).enable:
            self.queues.pop(self._doorbell(engine), None)
        elif self._doorbell(engine) not in self.queues:
            ring = self._ring_of(engine)
            self._hardware.kernel_space.write(ring.read_pointer, bytes(2 * DWORD))
            self._start(engine, ring)

    def _start(self, engine: SdmaEngine, ring: Ring) -> None:
        self.queues[self._doorbell(engine)] = _KernelQueue(self._hardware, engine, ring)

    def _doorbell(self, engine: SdmaEngine) -> int:
        control = self._hardware.registers[engine.base + Sdma.GFX_DOORBELL_OFFSET]
        return DoorbellControl.of(control).index

    def _ring_of(self, engine: SdmaEngine) -> Ring:
        registers, base = self._hardware.registers, engine.base
        return Ring(
            registers.wide(base + Sdma.GFX_RB_BASE) << RING_SHIFT,
            RingControl.of(registers[base + Sdma.GFX_RB_CNTL]).size,
            registers.wide(base + Sdma.GFX_RB_RPTR_ADDR_LO, base + Sdma.GFX_RB_RPTR_ADDR_HI),
            registers.wide(
                base + Sdma.GFX_RB_WPTR_POLL_ADDR_LO, base + Sdma.GFX_RB_WPTR_POLL_ADDR_HI
            ),
        )
