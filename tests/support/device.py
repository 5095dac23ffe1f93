"""A bare front end for the device. It packs packets with `struct`, apart from the layouts."""

import select
import struct
import time

import numpy as np

from wavetank.binary.code_object import CodeObject
from wavetank.config import load_gpu
from wavetank.device.machine import FunctionalMachine
from wavetank.device.process import Process
from wavetank.device.queue import Ring
from wavetank.engine.address_space import AddressSpace, LocalMemory

BARRIER_BIT = 1 << 8
UNMAPPED = 0x6000_0000_0000

#: Adds 1 to the dword at its argument, in each work-item.
COUNT = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_mov_b32 v1, 0
    v_mov_b32 v2, 1
    s_waitcnt lgkmcnt(0)
    global_atomic_add v1, v2, s[4:5]
"""
#: Spins until the dword at its argument is not 0.
AWAIT = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_mov_b32 v1, 0
    s_waitcnt lgkmcnt(0)
1:  global_load_dword v2, v1, s[4:5] glc
    s_waitcnt vmcnt(0)
    s_sleep 1
    v_cmp_eq_u32 vcc, 0, v2
    s_cbranch_vccnz 1b
"""


def dispatch(
    kernel,
    arguments=0,
    *,
    grid=(1, 1, 1),
    group=(1, 1, 1),
    dimensions=3,
    lds=0,
    signal=0,
    flags=0,
    stamp=0,
):
    fields = (2 | flags, dimensions, *group, *grid, 0, lds, kernel, arguments, stamp, signal)
    return struct.pack("<HH3H2x3IIIQQQQ", *fields)


def barrier(*dependencies, either=False, signal=0, flags=0):
    padded = (*dependencies, 0, 0, 0, 0, 0)[:5]
    return struct.pack("<H6x5Q8xQ", (5 if either else 3) | flags, *padded, signal)


class Host:
    """One process, with its memory and what the device has told it."""

    def __init__(self, machine, process_id=1):
        self.machine = machine
        self.space = AddressSpace()
        self.process = Process(process_id, self.space, self)
        self.interrupts, self.failures = [], []
        self._next_address = 1 << 32

    def interrupt(self, hint):
        self.interrupts.append(hint)

    def queue_failed(self, queue, failure):
        self.failures.append(failure)

    def place(self, content, **options):
        """Maps an array, or a copy of bytes, and returns its address."""
        if not isinstance(content, np.ndarray):
            content = np.frombuffer(bytearray(content), np.uint8)
        address = self._next_address
        self._next_address += 1 << 28
        backing = LocalMemory(content.ctypes.data, content)
        self.space.map(address, content.nbytes, backing, **options)
        return address

    def words(self, *values, dtype=np.uint64):
        """An array and its address."""
        array = np.array(values, dtype)
        return array, self.place(array)

    def pointer_argument(self, address):
        return self.place(struct.pack("<Q56x", address))

    def load(self, binary, at=None):
        """The address of each kernel's descriptor."""
        code = CodeObject(binary)
        if at is None:
            at = self.place(bytes(1 << 16))
        self.space.write(at, code.image(at))
        return {name: at + kernel.descriptor_address for name, kernel in code.kernels.items()}

    def settle(self):
        """Polls until the device has nothing to do at once."""
        while self.machine.poll():
            pass

    def run_until(self, condition):
        deadline = time.monotonic() + 120
        while not condition():
            assert time.monotonic() < deadline, f"the device is stuck: {self.failures}"
            if not self.machine.poll():
                select.select([self.machine], [], [], 0.005)


class Signal:
    """An amd_signal_t, with a mailbox if it has an event."""

    def __init__(self, host, value=1, event=None):
        self.mailbox, mailbox = host.words(0)
        mailbox = 0 if event is None else mailbox
        fields = (1, value, mailbox, event or 0, 0, 0, 0, 0)
        self._words, self.handle = host.words(*fields, dtype=np.int64)

    @property
    def value(self):
        return int(self._words[1])

    @value.setter
    def value(self, value):
        self._words[1] = value

    @property
    def times(self):
        return int(self._words[4]), int(self._words[5])


class Aql:
    """An AQL queue and its amd_queue_t."""

    _WRITE_INDEX, _READ_INDEX, _PROPERTIES, _INACTIVE_SIGNAL = 56, 128, 180, 192

    def __init__(self, host, slots=64, profiling=True, gpu=0):
        self.host = host
        self.ring = np.zeros((slots, 64), np.uint8)
        self.ring[:, 0] = 1
        self.inactive = Signal(host, 0, event=99)
        self._fields = np.zeros(256, np.uint8)
        struct.pack_into("<I", self._fields, self._PROPERTIES, 8 * profiling)
        struct.pack_into("<Q", self._fields, self._INACTIVE_SIGNAL, self.inactive.handle)
        self.address = host.place(self._fields)
        self.ring_address = host.place(self.ring)
        indices = self.address + self._READ_INDEX, self.address + self._WRITE_INDEX
        ring = Ring(self.ring_address, self.ring.nbytes, *indices)
        self.queue = host.machine.create_aql_queue(host.process, gpu, ring)

    @property
    def read_index(self):
        return struct.unpack_from("<Q", self._fields, self._READ_INDEX)[0]

    @property
    def write_index(self):
        return struct.unpack_from("<Q", self._fields, self._WRITE_INDEX)[0]

    def reserve(self):
        """The next slot, once it is free."""
        index = self.write_index
        self.host.run_until(lambda: index - self.read_index < len(self.ring))
        struct.pack_into("<Q", self._fields, self._WRITE_INDEX, index + 1)
        return self.ring[index % len(self.ring)]

    def submit(self, *packets):
        for packet in packets:
            self.reserve()[:] = np.frombuffer(packet, np.uint8)

    def run(self, *packets):
        """Submits packets and waits until all have retired or the queue has failed."""
        self.submit(*packets)
        self.host.run_until(lambda: self.read_index == self.write_index or self.host.failures)


def machine(*gpus, threads=1):
    return FunctionalMachine([load_gpu(gpu) for gpu in gpus or ["gfx90a"]], threads)
