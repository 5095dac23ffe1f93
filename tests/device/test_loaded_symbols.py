import struct

import numpy as np
import pytest

from tests.support.assembly import Kernel, assemble
from wavetank.device.loaded_symbols import symbol_at


@pytest.fixture(scope="module")
def binary():
    return assemble("gfx900", *(Kernel(f"kernel_{index}", "") for index in range(60)))


def test_every_descriptor_is_named_though_pages_from_the_header(host, binary):
    base = host.place(bytes(1 << 17))
    kernels = host.load(binary, base + 4096)
    assert min(kernels.values()) > base + 3 * 4096
    assert {symbol_at(host.space, address): address for address in kernels.values()} == {
        f"{name}.kd": address for name, address in kernels.items()
    }


def test_an_address_that_is_no_symbol(host, binary):
    assert symbol_at(host.space, host.load(binary)["kernel_3"] + 4) is None


def test_a_damaged_image_gives_no_exception(host, binary):
    base = host.place(bytes(1 << 17))
    random, names = np.random.default_rng(0), set()
    for offset in range(16, 600, 4):
        address = host.load(binary, base)["kernel_3"]
        host.space.write(base + offset, struct.pack("<I", random.integers(1 << 32)))
        names.add(symbol_at(host.space, address))
    assert names == {None, "kernel_3.kd"}
