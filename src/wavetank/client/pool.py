"""Keeps freed memory for the next tensor of its size, since a call to the driver is slow."""

from collections import defaultdict, deque
from dataclasses import dataclass

from wavetank.arithmetic import round_up
from wavetank.client.notes import Notes
from wavetank.gpu.memory import Block, Memory, OutOfMemory

_ALIGNMENT = 512
_SLAB_SIZE = 1 << 20
_LARGEST_IN_SLAB = _SLAB_SIZE // 8
#: Sizes are rounded up to this many binary digits, which wastes an eighth at the most.
_SIZE_DIGITS = 4
#: Idle memory is the host's RAM, of which there may be far less than the GPU has.
_MOST_IDLE = 1 << 30
#: In a checked run: the least room after a tensor, and how much freed memory is kept from use.
_PADDING, _MOST_HELD_BACK = 4096, 64 << 20


@dataclass(frozen=True, slots=True)
class _Piece:
    block: Block
    address: int
    size: int


class Lease:
    """Memory that goes back to its pool when the last reference to this goes."""

    __slots__ = ("_piece", "_returned", "address")

    def __init__(self, piece: _Piece, returned: list[_Piece]) -> None:
        self.address = piece.address
        self._piece = piece
        self._returned = returned

    def __del__(self) -> None:
        """The garbage collector runs at any point and on any thread, so this only leaves a note."""
        self._returned.append(self._piece)


class Pool:
    """Small pieces share slabs, and a large one has a block to itself. Contents are undefined."""

    def __init__(self, memory: Memory, notes: Notes | None = None) -> None:
        self._memory, self._notes = memory, notes
        self._held_back: deque[_Piece] = deque()
        self._held_bytes = 0
        self._idle: defaultdict[int, list[_Piece]] = defaultdict(list)
        self._returned: list[_Piece] = []
        self._rest_of_slab: _Piece | None = None
        self._leased: dict[int, int] = {}
        self._in_use = self._idle_bytes = 0
        self.peak = self.peak_reserved = 0

    @property
    def in_use(self) -> int:
        self.take_back()
        return self._in_use

    @property
    def reserved(self) -> int:
        return self._in_use + self._idle_bytes

    def ranges(self) -> list[tuple[int, int]]:
        """The address and the size of each lease."""
        self.take_back()
        return list(self._leased.items())

    def lease(self, size: int) -> Lease:
        """Raises `OutOfMemory`."""
        self.take_back()
        asked, counted = size, _rounded(size)
        size = _rounded(size + _PADDING) if self._notes else counted
        if idle := self._idle[size]:
            piece = idle.pop()
            self._idle_bytes -= size
        else:
            piece = self._cut(size) if size <= _LARGEST_IN_SLAB else self._allocate(size)
        if self._notes:
            self._notes.allocated(piece.address, asked, size)
        self._leased[piece.address] = counted
        self._in_use += counted
        self.peak = max(self.peak, self._in_use)
        self.peak_reserved = max(self.peak_reserved, self.reserved)
        return Lease(piece, self._returned)

    def reset_peaks(self) -> None:
        self.peak, self.peak_reserved = self.in_use, self.reserved

    def release_idle(self) -> None:
        """Give back to the driver every block of which nothing is leased."""
        self.take_back()
        self._idle.clear()
        self._held_back.clear()
        self._idle_bytes = self._held_bytes = 0
        self._memory.unmap_dropped()

    def take_back(self) -> None:
        """Take note of the leases that have gone."""
        while self._returned:
            piece = self._returned.pop()
            self._in_use -= self._leased.pop(piece.address)
            self._idle_bytes += piece.size
            if self._notes:
                self._notes.freed(piece.address)
                self._hold_back(piece)
            else:
                self._idle[piece.size].append(piece)

    def _hold_back(self, piece: _Piece) -> None:
        self._held_back.append(piece)
        self._held_bytes += piece.size
        while self._held_bytes > _MOST_HELD_BACK:
            oldest = self._held_back.popleft()
            self._held_bytes -= oldest.size
            self._idle[oldest.size].append(oldest)

    def _cut(self, size: int) -> _Piece:
        rest = self._rest_of_slab
        if rest is None or rest.size < size:
            rest = self._allocate(_SLAB_SIZE)
        self._rest_of_slab = _Piece(rest.block, rest.address + size, rest.size - size)
        return _Piece(rest.block, rest.address, size)

    def _allocate(self, size: int) -> _Piece:
        if self._idle_bytes > _MOST_IDLE:
            self.release_idle()
        try:
            block = self._memory.allocate(size, "device memory")
        except OutOfMemory:
            self.release_idle()
            block = self._memory.allocate(size, "device memory")
        return _Piece(block, block.address, size)


def _rounded(size: int) -> int:
    step = max(_ALIGNMENT, 1 << max(size.bit_length() - _SIZE_DIGITS, 0))
    return max(round_up(size, step), _ALIGNMENT)
