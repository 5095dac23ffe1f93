"""A program's own memory is the same by either way into it."""

import mmap
import os
import socket

import numpy as np
import pytest

from wavetank.driver.host import HostMemory
from wavetank.engine.address_space import AddressSpace, BadAddress, LocalMemory
from wavetank.engine.native import address_of

SIZE = 1 << 20
HOST, DEVICE = 1 << 30, 1 << 31


@pytest.mark.parametrize("pid", [os.getpid, lambda: 0], ids=["direct", "pid out of sight"])
def test_a_copy_moves_every_byte_up_to_the_first_that_is_missing(pid, tmp_path):
    host = HostMemory(pid(), os.open("/proc/self/mem", os.O_RDWR), socket.socket(socket.AF_UNIX))
    device, space = np.random.default_rng(0).integers(0, 256, SIZE, np.uint8), AddressSpace()
    original = device.tobytes()
    with open(tmp_path / "memory", "w+b") as file:
        file.truncate(SIZE)
        memory = mmap.mmap(file.fileno(), SIZE)
        space.map(HOST, SIZE, host.backing(address_of(memory)))
        space.map(DEVICE, SIZE, LocalMemory(device.ctypes.data, device))
        space.copy(HOST + 1, DEVICE, SIZE - 1)
        assert memory[:] == b"\0" + original[:-1]
        file.truncate(SIZE // 2)
        with pytest.raises(BadAddress) as caught:
            space.copy(DEVICE, HOST, SIZE)
    assert caught.value.address == HOST + SIZE // 2
    assert device.tobytes() == b"\0" + original[: SIZE // 2 - 1] + original[SIZE // 2 :]
