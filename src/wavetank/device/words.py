"""Reads and writes little-endian integers in an address space."""

from wavetank.engine.address_space import AddressSpace


def read_word(space: AddressSpace, address: int, size: int = 8, *, signed: bool = False) -> int:
    return int.from_bytes(space.read(address, size), "little", signed=signed)


def write_word(space: AddressSpace, address: int, value: int, size: int = 8) -> None:
    space.write(address, value.to_bytes(size, "little"))
