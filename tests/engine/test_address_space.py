"""Mappings, against a model that has one entry for each byte."""

import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wavetank.engine.address_space import AddressSpace, BadAddress, LocalMemory

SIZE = 48
CHANGES = st.lists(st.tuples(st.booleans(), st.integers(0, SIZE), st.integers(1, 20)), max_size=8)


def backing(array):
    return LocalMemory(array.ctypes.data, array)


@given(CHANGES)
def test_a_change_replaces_exactly_what_it_overlaps(changes):
    space, model = AddressSpace(), {}
    for number, (maps, start, size) in enumerate(changes):
        data = np.arange(size, dtype=np.uint8) + 20 * number
        if maps:
            space.map(start, size, backing(data))
            model |= {start + offset: int(byte) for offset, byte in enumerate(data)}
        else:
            space.unmap(start, size)
            model = {at: byte for at, byte in model.items() if not start <= at < start + size}
        mapped = [at for at in range(-SIZE, SIZE + 20) if space.pointer(at, 1)]
        assert {at: space.read(at, 1)[0] for at in mapped} == model


def test_an_access_names_the_first_byte_that_it_cannot_reach():
    space = AddressSpace()
    space.map(16, 8, backing(np.zeros(8, np.uint8)))
    space.map(24, 8, backing(np.zeros(8, np.uint8)), writable=False)
    with pytest.raises(BadAddress, match="read GPU address 0x20"):
        space.read(20, 16)
    with pytest.raises(BadAddress, match="write GPU address 0x18"):
        space.write(20, bytes(8))


def test_unmapped_memory_lives_while_a_thread_that_could_see_it_runs():
    space, array = AddressSpace(), np.zeros(8, np.uint8)
    running = space.epoch
    space.map(16, 8, backing(array))
    alive = weakref.ref(array)
    del array
    space.unmap(16, 8)
    assert alive() is not None
    del running
    assert alive() is None
