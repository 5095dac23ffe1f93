"""As much of a driver as brings up an MI210 card, with numbers of its own from Linux's headers."""

import os
import select
import struct
import time

from wavetank.binary.code_object import CodeObject
from wavetank.config import load_gpu
from wavetank.device.machine import FunctionalMachine
from wavetank.guest.card.card import Card
from wavetank.guest.card.memory import MemoryFile

PAGE, LARGE_PAGE = 1 << 12, 1 << 21
VALID, SYSTEM, READABLE, WRITABLE = 1, 2, 0x20, 0x40
IS_PAGE, FURTHER, UNCACHED, LARGE_PAGES_BELOW = 1 << 54, 1 << 56, 3 << 57, 9 << 59
#: The RAM is on the bus from here, so that no address equals its offset in the file.
RAM_ADDRESS, RAM_SIZE = 1 << 32, 64 << 20
GART = 0x7FFF_0000_0000
KIQ_DOORBELL, SDMA_DOORBELL, IH_DOORBELL = 0x10, 0x200, 0x2F0
SCRATCH_REG0 = 0xC040

_REGISTER_BAR, _DOORBELL_BAR = 5, 2
_RING_SIZE, _IH_SIZE = 4096, 256
_FLUSH = 0x7F000 // 4


def pm4(opcode, *dwords):
    return struct.pack(
        f"<{1 + len(dwords)}I", 3 << 30 | len(dwords) - 1 << 16 | opcode << 8, *dwords
    )


def halves(value):
    return value & 0xFFFF_FFFF, value >> 32


class Driver:
    def __init__(self, machine):
        self.machine = machine
        self.ram = MemoryFile("RAM", RAM_SIZE)
        self.card = Card(load_gpu("mi210", {"memory.capacity": "4GiB"}), machine, self.ram)
        self.card.map_ram(RAM_ADDRESS, RAM_SIZE, 0)
        self.eventfd = os.eventfd(0, os.EFD_NONBLOCK)
        self.card.route_interrupts(self.eventfd)
        self.vram = self.card.memory
        self.frame_buffer = self.read(0x2980) << 24
        self._next = {self.ram.size: PAGE, self.vram.size: PAGE}
        self._written = {KIQ_DOORBELL: 0, SDMA_DOORBELL: 0}
        self._ih_read = 0

    def read(self, register):
        return int.from_bytes(self.card.read(_REGISTER_BAR, register * 4, 4), "little")

    def write(self, first, *values):
        for register, value in enumerate(values, first):
            self.card.write(_REGISTER_BAR, register * 4, struct.pack("<I", value))

    def ring(self, doorbell, value):
        self.card.write(_DOORBELL_BAR, doorbell * 4, struct.pack("<Q", value))

    def flush(self):
        self.write(_FLUSH, 0)

    def allocate(self, memory, size=PAGE, alignment=PAGE):
        offset = -(-self._next[memory.size] // alignment) * alignment
        self._next[memory.size] = offset + size
        return offset

    def in_gart(self, content=b""):
        """The address of a new page of RAM. The GART has each at its offset in the file."""
        offset = self.allocate(self.ram)
        entry = RAM_ADDRESS + offset | VALID | SYSTEM | READABLE | WRITABLE
        self.vram.write(self._gart_table + offset // PAGE * 8, struct.pack("<Q", entry))
        self.ram.write(offset, content)
        return GART + offset

    def leave_gart(self, address):
        self.vram.write(self._gart_table + (address - GART) // PAGE * 8, bytes(8))

    def peek(self, address, layout="<I"):
        return struct.unpack(layout, self.ram.read(address - GART, struct.calcsize(layout)))[0]

    def start(self):
        self.write(0xD20 + 0x12D, _FLUSH * 4)
        self._gart_table = self.allocate(self.vram, RAM_SIZE // PAGE * 8)
        self.write(0x28EB, *halves(self._gart_table | VALID))
        self.write(0x290B, *halves(GART >> 12))
        self.write(0x292B, *halves(GART + RAM_SIZE - 1 >> 12))
        self.write(0x2881, 1 | 2 << 1 | 9 << 3)
        self._ih, self._ih_report = self.allocate(self.ram), self.allocate(self.ram)
        self.write(0x1121, *halves(RAM_ADDRESS + self._ih >> 8))
        self.write(0x1125, *reversed(halves(RAM_ADDRESS + self._ih_report)), IH_DOORBELL)
        self.write(0x1120, 1 | 6 << 1)
        self._rings = {KIQ_DOORBELL: self.in_gart(), SDMA_DOORBELL: self.in_gart()}
        self.kiq_report, self._sdma_pointers = self.in_gart(), self.in_gart()
        self.write(0x2022, 1 | 2 << 2)
        self.write(0x324D, *halves(self._rings[KIQ_DOORBELL] >> 8), 0, *halves(self.kiq_report))
        self.write(0x3254, KIQ_DOORBELL << 2, 0, 9)
        self.write(0x3247, 1)
        self.write(0x1860 + 0x81, *halves(self._rings[SDMA_DOORBELL] >> 8))
        self.write(0x1860 + 0x88, *reversed(halves(self._sdma_pointers)))
        self.write(0x1860 + 0xB2, *reversed(halves(self._sdma_pointers + 8)))
        self.write(0x1860 + 0xAB, SDMA_DOORBELL << 2)
        self.write(0x1860 + 0x80, 1 | 10 << 1)

    def _append(self, doorbell, content):
        for start in range(0, len(content), 4):
            place = self._rings[doorbell] - GART + self._written[doorbell] % _RING_SIZE
            self.ram.write(place, content[start : start + 4])
            self._written[doorbell] += 4
        return self._written[doorbell]

    def submit(self, *packets):
        self.ring(KIQ_DOORBELL, self._append(KIQ_DOORBELL, b"".join(packets)) // 4)

    def submit_sdma(self, *dwords):
        end = self._append(SDMA_DOORBELL, struct.pack(f"<{len(dwords)}I", *dwords))
        self.ram.write(self._sdma_pointers + 8 - GART, struct.pack("<Q", end))
        self.ring(SDMA_DOORBELL, end)

    def interrupts(self):
        """The new entries as (client, source, ring, PASID, data), which are then acknowledged."""
        entries = []
        (end,) = struct.unpack("<I", self.ram.read(self._ih_report, 4))
        while self._ih_read != end:
            entries.append(
                struct.unpack("<3B9xH2xQ8x", self.ram.read(self._ih + self._ih_read, 32))
            )
            self._ih_read = (self._ih_read + 32) % _IH_SIZE
        self.ring(IH_DOORBELL, end)
        return entries

    def run_list(self, *processes):
        """As KFD does for any change: preempt all queues, and send the new list."""
        listed = b"".join(process.packets() for process in processes)
        self.submit(pm4(0xA3, 3 << 4, 0, 0, 0, 0))
        if listed:
            self.submit(pm4(0xA5, *halves(self.in_gart(listed)), len(listed) // 4 | 1 << 23))

    def run_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, "the device is stuck"
            if not self.machine.poll():
                select.select([self.machine], [], [], 0.005)


class Tables:
    """A process's page tables, of the shape that translates further."""

    def __init__(self, driver):
        self._driver = driver
        self.root = driver.allocate(driver.vram)

    def set(self, address, entry, size=PAGE):
        table = self.root
        for shift, flags in ((39, 0), (30, LARGE_PAGES_BELOW), (21, FURTHER), (12, 0)):
            place = table + (address >> shift) % 512 * 8
            if 1 << shift == size:
                self._driver.vram.write(place, struct.pack("<Q", entry))
                return
            (found,) = struct.unpack("<Q", self._driver.vram.read(place, 8))
            if not found:
                found = self._driver.allocate(self._driver.vram) | VALID | flags
                self._driver.vram.write(place, struct.pack("<Q", found))
            table = found & (1 << 48) - PAGE

    def map_ram(self, address, offset, flags=READABLE | WRITABLE):
        self.set(address, RAM_ADDRESS + offset | VALID | SYSTEM | flags)


class GuestProcess:
    """It has one AQL queue of 64 packets, and one signal whose event is 7."""

    def __init__(self, driver, pasid):
        self._driver, self._pasid = driver, pasid
        self.tables = Tables(driver)
        self._offsets, self._next_address = {}, 0x7F00_0000_0000
        self._ring, self._queue = self.place((b"\1" + bytes(63)) * 64), self.place()
        self.signal = self.place(struct.pack("<qqQI", 1, 1, self.place(), 7))
        self._packets = 0
        image = bytearray(1024)
        struct.pack_into("<QIQ", image, 136 * 4, self._ring >> 8, 0, self._queue + 128)
        struct.pack_into("<I", image, 145 * 4, 9)
        struct.pack_into("<I", image, 181 * 4, 1)
        self.descriptor = driver.in_gart(bytes(image))

    def place(self, content=b""):
        """Maps pages of RAM in the reverse of their order."""
        address, count = self._next_address, max(-(-len(content) // PAGE), 1)
        self._next_address += (count + 1) * PAGE
        for page in reversed(range(count)):
            offset = self._offsets[address + page * PAGE] = self._driver.allocate(self._driver.ram)
            self._driver.ram.write(offset, content[page * PAGE :][:PAGE])
            self.tables.map_ram(address + page * PAGE, offset)
        self._driver.flush()
        return address

    def peek(self, address):
        offset = self._offsets[address - address % PAGE] + address % PAGE
        return struct.unpack("<q", self._driver.ram.read(offset, 8))[0]

    def poke(self, address, content):
        self._driver.ram.write(self._offsets[address - address % PAGE] + address % PAGE, content)

    def load(self, binary):
        code = CodeObject(binary)
        at = self.place(bytes(code.image(self._next_address)))
        return {name: at + kernel.descriptor_address for name, kernel in code.kernels.items()}

    def submit(self, packet):
        self.poke(self._ring + self._packets * 64, packet)
        self._packets += 1
        self.poke(self._queue + 56, struct.pack("<Q", self._packets))

    def packets(self):
        process = pm4(0xA1, self._pasid, *halves(self.tables.root | VALID), *[0] * 17)
        queue = *halves(self.descriptor), *halves(self._queue + 56)
        return process + pm4(0xA2, 1 << 4 | 1 << 29, 0x1000 << 2, *queue)


def machine():
    return FunctionalMachine([load_gpu("mi210")], 1)
