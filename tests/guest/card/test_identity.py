"""What the card tells the driver of itself, read as the driver reads it."""

import struct
from collections import Counter

import pytest

from tests.support import card
from wavetank.config import load_gpu
from wavetank.guest.card.card import Card
from wavetank.guest.card.firmware import firmware_files
from wavetank.guest.card.memory import MemoryFile


@pytest.fixture
def make():
    with card.machine() as machine:
        yield lambda *gpu: Card(load_gpu(*gpu), machine, MemoryFile("RAM", 4096))


def read(device, register):
    return int.from_bytes(device.read(5, register * 4, 4), "little")


def write(device, register, value):
    device.write(5, register * 4, struct.pack("<I", value))


def discovery_of(device):
    start = (read(device, 0xDE3) << 20) - (64 << 10)
    words = []
    for offset in range(start, start + (10 << 10), 4):
        write(device, 0, offset % (1 << 31) | 1 << 31)
        write(device, 6, offset >> 31)
        words.append(read(device, 1))
    return struct.pack(f"<{len(words)}I", *words)


def blocks_in(table):
    """The version and the first two bases of each instance, by hardware id."""
    (die,) = struct.unpack_from("<H", table, struct.unpack_from("<H", table, 12)[0] + 16)
    position = die + 4
    for _ in range(struct.unpack_from("<H", table, die + 2)[0]):
        hardware, _, count, *version, _, first, second = struct.unpack_from(
            "<H6B2I", table, position
        )
        yield hardware, tuple(version), (first, second)
        position += 8 + 4 * count


def active_units(device, bases, engines, units):
    total = 0
    for engine in range(engines):
        write(device, bases[1] + 0x2200, engine << 16)
        total += (~read(device, bases[0] + 0x26F) >> 16 & (1 << units) - 1).bit_count()
    return total


@pytest.mark.parametrize("count", [104, 20, 1])
def test_the_rom_and_the_fuses_give_mi210_its_compute_units(make, count):
    device = make("mi210", {"cu.count": str(count)})
    rom = device.read(6, 0, device.regions[6].size)
    (header,) = struct.unpack_from("<H", rom, 0x48)
    assert (rom[:2], rom[0x30:0x3A], rom[header + 4 :][:4]) == (b"\x55\xaa", b" 761295520", b"ATOM")
    (tables,) = struct.unpack_from("<H", rom, header + 0x20)
    (gfx,) = struct.unpack_from("<H", rom, tables + 4 + 2 * 14)
    assert struct.unpack_from("<3H", rom, gfx + 54) == (64, 8, 64)
    assert active_units(device, (0x2000, 0xA000), rom[gfx + 6], rom[gfx + 8]) == count


def test_the_discovery_table_and_the_fuses_make_an_mi300x(make):
    device = make("mi300x")
    table = discovery_of(device)
    signature, checksum, size = struct.unpack_from("<I4xHH", table)
    assert (signature, checksum) == (0x28211407, sum(table[10:size]) % 65536)
    places = list(struct.iter_unpack("<3H2x", table[12:36]))
    assert all(checksum == sum(table[start:][:size]) % 65536 for start, checksum, size in places)
    blocks = list(blocks_in(table))
    counts = Counter(block[:2] for block in blocks)
    assert (counts[11, (9, 4, 3)], counts[42, (4, 4, 2)]) == (8, 16)
    engines, units = struct.unpack_from("<2I", table, places[1][0] + 12)
    dies = [bases for hardware, _, bases in blocks if hardware == 11]
    assert [active_units(device, bases, engines, units) for bases in dies] == [38] * 8
    assert device.regions[0].size == 256 << 30


def test_software_can_change_its_settings_but_not_the_cards_identity(make):
    device = make("mi210")
    device.write(7, 0, b"\xff" * 12)
    assert struct.unpack("<4HI", device.read(7, 0, 12)) == (0x1002, 0x740F, 0xFFFF, 0x10, 0x3800002)


def test_each_firmware_file_has_the_size_that_its_header_says(make):
    files = firmware_files(make("mi300x").chip)
    assert {"gc_9_4_3_mec.bin", "gc_9_4_3_rlc.bin", "sdma_4_4_2.bin"} <= files.keys()
    for content in files.values():
        size, code_size, code_offset = struct.unpack_from("<I16x2I", content)
        assert size == len(content) == code_offset + code_size
