"""What waves see of a process's page tables."""

import pytest

from tests.support.card import (
    IS_PAGE,
    LARGE_PAGE,
    PAGE,
    RAM_ADDRESS,
    RAM_SIZE,
    READABLE,
    SYSTEM,
    UNCACHED,
    VALID,
    WRITABLE,
    Tables,
)
from wavetank.engine.address_space import BadAddress
from wavetank.guest.card import memory
from wavetank.guest.card.page_tables import Physical, ProcessTables

#: Two pages before a new top-level entry begins.
ADDRESS = (1 << 39) - 2 * PAGE
PLAIN = VALID | READABLE | WRITABLE


@pytest.fixture
def tables(driver):
    return Tables(driver)


@pytest.fixture
def mirror(driver, tables):
    ram = memory.GuestRam(driver.ram)
    ram.windows.append(memory.Window(RAM_ADDRESS, RAM_SIZE, 0))
    return ProcessTables(Physical(driver.vram, ram), tables.root | VALID)


@pytest.mark.parametrize("room", [100, 2])
def test_scattered_pages_follow_each_other(driver, tables, mirror, monkeypatch, room):
    """They are one mapping, unless the host would have too many of its own."""
    monkeypatch.setattr(memory, "_MOST_PIECES", room)
    offsets = [number * PAGE for number in (907, 903, 904, 900)]
    for index, offset in enumerate(offsets):
        tables.map_ram(ADDRESS + index * PAGE, offset)
    mirror.refresh()
    mirror.space.write(ADDRESS, b"".join(bytes([n]) * PAGE for n in range(1, 5)))
    assert [driver.ram.read(offset + PAGE - 1, 1)[0] for offset in offsets] == [1, 2, 3, 4]
    assert mirror.space.find(ADDRESS).size == (4 * PAGE if room == 100 else PAGE)


@pytest.mark.parametrize(("size", "flags"), [(LARGE_PAGE, 0), (1 << 30, IS_PAGE)])
def test_large_pages_of_device_memory(driver, tables, mirror, size, flags):
    tables.set(5 << 30, 1 << 30 | PLAIN | flags, size)
    driver.vram.write((1 << 30) + size - 1, b"x")
    mirror.refresh()
    mapping = mirror.space.find(5 << 30)
    assert (mapping.size, mapping.home) == (size, 0)
    assert mirror.space.read((5 << 30) + size - 1, 1) == b"x"


def test_each_page_has_its_own_rights_and_caching(tables, mirror):
    for index, flags in enumerate((READABLE, READABLE | WRITABLE, READABLE | WRITABLE | UNCACHED)):
        tables.map_ram(ADDRESS + index * PAGE, (900 + index) * PAGE, flags)
    mirror.refresh()
    found = [mirror.space.find(ADDRESS + index * PAGE) for index in range(3)]
    assert [(it.writable, it.uncached) for it in found] == [(0, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    "entry",
    [
        RAM_ADDRESS | SYSTEM | READABLE,
        RAM_ADDRESS | VALID | SYSTEM | 1 << 51,
        RAM_ADDRESS + RAM_SIZE | PLAIN | SYSTEM,
        1 << 40 | PLAIN,
    ],
    ids=["invalid", "no retry", "beyond the RAM", "beyond device memory"],
)
def test_an_entry_that_leads_to_no_memory_unmaps_its_page_alone(tables, mirror, entry):
    for index in range(3):
        tables.map_ram(ADDRESS + index * PAGE, (900 + index) * PAGE)
    mirror.refresh()
    tables.set(ADDRESS + PAGE, entry)
    mirror.refresh()
    with pytest.raises(BadAddress):
        mirror.space.read(ADDRESS + PAGE, 1)
    assert mirror.space.read(ADDRESS, 1) == mirror.space.read(ADDRESS + 2 * PAGE, 1) == b"\0"
