"""An SDMA queue for `tests.support.device.Host`, and its packets."""

import struct

import numpy as np

from wavetank.device.queue import Ring


class Sdma:
    def __init__(self, host, size=4096, gpu=0):
        self.host = host
        self.ring = np.zeros(size, np.uint8)
        self.indices, address = host.words(0, 0)
        ring = Ring(host.place(self.ring), size, address, address + 8)
        self.queue = host.machine.create_sdma_queue(host.process, gpu, ring)

    def submit(self, *packets):
        content = np.frombuffer(b"".join(packets), np.uint8)
        start = int(self.indices[1])
        self.ring.put(range(start, start + len(content)), content, mode="wrap")
        self.indices[1] += len(content)

    def run(self, *packets):
        self.submit(*packets)
        self.host.settle()

    @property
    def drained(self):
        return self.indices[0] == self.indices[1]


def copy(destination, source, size):
    return struct.pack("<IIIQQ", 1, size - 1, 0, source, destination)


def fence(address, value):
    return struct.pack("<IQI", 5, address, value)


def poll(address, function, value, mask=0xFFFFFFFF):
    return struct.pack("<IQIII", 8 | function << 28 | 1 << 31, address, value, mask, 0xFFF0004)


def atomic(address, value, operation=47):
    return struct.pack("<IQqQI", 10 | operation << 25, address, value, 0, 0)


def timestamp(address):
    return struct.pack("<IQ", 13 | 2 << 8, address)
