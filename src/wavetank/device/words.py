"""Reads and writes little-endian integers in an address space."""

from ctypes import c_uint64

from wavetank.engine.address_space import AddressSpace

DWORD = 4


def read_word(space: AddressSpace, address: int, size: int = 8, *, signed: bool = False) -> int:
    return int.from_bytes(space.read(address, size), "little", signed=signed)


def write_word(space: AddressSpace, address: int, value: int, size: int = 8) -> None:
    space.write(address, value.to_bytes(size, "little"))


class WatchedWord:
    """Eight bytes that are read at every poll, and so are looked up once for each epoch."""

    def __init__(self, space: AddressSpace, address: int) -> None:
        self._space, self._address = space, address
        self._version = 0
        self._word: c_uint64 | None = None

    def read(self) -> int:
        if self._version != self._space.epoch.version:
            self._version = self._space.epoch.version
            pointer = self._space.pointer(self._address, 8)
            self._word = c_uint64.from_address(pointer) if pointer else None
        return read_word(self._space, self._address) if self._word is None else self._word.value
