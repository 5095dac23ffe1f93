"""The interrupt ring, whose entries tell the driver what has happened (soc15_int.h)."""

import os
from collections import deque
from ctypes import sizeof
from enum import IntEnum

from wavetank.device.words import DWORD
from wavetank.driver.layout import U8, U16, U64, layout
from wavetank.guest.card.memory import GuestRam
from wavetank.guest.card.registers import RING_SHIFT, Ih, IhDoorbell, RegisterFile, RingControl
from wavetank.guest.structures import Packed


class Client(IntEnum):
    """Those of the SDMA engines are the chip's to say."""

    SHADER_ENGINE_0 = 0x0A
    COMMAND_PROCESSOR = 0x14
    GFX_HUB = 0x1B


class Source(IntEnum):
    PAGE_FAULT = 0
    END_OF_PIPE = 181
    BAD_OPCODE = 183
    SDMA_TRAP = 224
    WAVE_MESSAGE = 239


@layout
class Interrupt(Packed):
    client: U8
    source: U8
    ring: U8
    vmid: U8
    timestamp: U64
    pasid: U16
    node: U8
    reserved: U8
    #: Its meaning depends on the source.
    data: U64
    more_data: U64


class InterruptRing:
    """Hardware loses entries when the ring is full. Here they wait."""

    def __init__(self, registers: RegisterFile, ram: GuestRam) -> None:
        self._registers, self._ram = registers, ram
        self._eventfd: int | None = None
        self.waiting: deque[bytes] = deque()

    @property
    def doorbell(self) -> int:
        return IhDoorbell.of(self._registers[Ih.DOORBELL_RPTR]).index

    def route(self, eventfd: int | None) -> None:
        if self._eventfd is not None:
            os.close(self._eventfd)
        self._eventfd = eventfd

    def post(self, entry: Interrupt) -> None:
        if RingControl.of(self._registers[Ih.RB_CNTL]).enable:
            self.waiting.append(bytes(entry))
            self.deliver()

    def acknowledge(self, read_pointer: int) -> None:
        self._registers[Ih.RB_RPTR] = read_pointer
        self.deliver()

    def deliver(self) -> None:
        """Write what there is room for, and raise the interrupt if anything is unread."""
        registers = self._registers
        control, base = RingControl.of(registers[Ih.RB_CNTL]), registers.wide(Ih.RB_BASE)
        if not control.enable:
            return
        read, write = registers[Ih.RB_RPTR], registers[Ih.RB_WPTR]
        while self.waiting and (after := (write + sizeof(Interrupt)) % control.size) != read:
            self._ram.write((base << RING_SHIFT) + write, self.waiting.popleft())
            write = after
        if write != read:
            registers[Ih.RB_WPTR] = write
            report = registers.wide(Ih.RB_WPTR_ADDR_LO, Ih.RB_WPTR_ADDR_HI)
            self._ram.write(report, write.to_bytes(DWORD, "little"))
            if self._eventfd is not None:
                os.eventfd_write(self._eventfd, 1)
