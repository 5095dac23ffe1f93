"""A DMA engine's side of an SDMA queue: one packet after another, long ones in steps."""

import operator
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from ctypes import sizeof
from typing import NamedTuple

from wavetank.device import sdma_packets as packets
from wavetank.device.clock import Clock, transfer_ns
from wavetank.device.events import CopyEnded, CopyStarted
from wavetank.device.failures import Cause, Failure
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.device.words import DWORD, read_word, write_word

_STEP = 1 << 20
#: By the numbers that SDMA and PM4 packets have for them.
POLL_FUNCTIONS: dict[int, Callable[[int, int], bool]] = {
    0: lambda value, reference: True,
    1: operator.lt,
    2: operator.le,
    3: operator.eq,
    4: operator.ne,
    5: operator.ge,
    6: operator.gt,
}

#: Work that is done piece by piece. Each step yields True, or False if it could only wait.
Steps = Iterator[bool]


class Transfer(NamedTuple):
    """Where a copy or a fill begins, and how many bytes it writes."""

    destination: int
    source: int | None
    size: int


class SdmaQueue(Queue):
    """Copies, fills and the packets that synchronise them. The indices count bytes."""

    consumer = "the DMA engine"
    layouts = packets.LAYOUTS

    def __init__(self, process: Process, gpu: int, ring: Ring, clock: Clock) -> None:
        super().__init__(process, gpu, ring)
        self._clock = clock
        self._write_index = self._read_index
        self._steps = self._run()

    def fetch(self) -> None:
        self._write_index = self._write_pointer.read()

    def advance(self, deadline: float) -> bool:
        progressed = False
        self.waiting = False
        while self.active and next(self._steps, False):
            progressed = True
            if time.monotonic() > deadline:
                break
        return progressed

    def stop(self) -> None:
        self._steps = iter(())

    def _run(self) -> Steps:
        while True:
            while self._write_index < self._read_index + DWORD:
                yield False
            layout = self._layout()
            while self._write_index < self._read_index + sizeof(layout):
                yield False
            packet = layout.from_buffer_copy(self._peek(sizeof(layout)))
            yield from self._execute(packet)
            self._read_index += sizeof(layout)
            write_word(self._space, self._ring.read_pointer, self._read_index)
            yield True

    def _layout(self) -> type[packets.Packet]:
        header = packets.Packet.from_buffer_copy(self._peek(DWORD))
        layout = self.layouts.get((header.opcode, header.sub_opcode))
        if layout is None:
            raise _unsupported(f"opcode {header.opcode}, sub-opcode {header.sub_opcode}")
        return layout

    def _peek(self, size: int) -> bytes:
        """The next bytes of the ring, which may wrap around its end."""
        ring = self._ring
        offset = self._read_index % ring.size
        content = self._space.read(ring.address + offset, min(size, ring.size - offset))
        if len(content) < size:
            content += self._space.read(ring.address, size - len(content))
        return content

    def _execute(self, packet: packets.Packet) -> Steps:
        if getattr(packet, "destination_swap", 0) or getattr(packet, "source_swap", 0):
            raise _unsupported("a transfer that swaps bytes")
        match packet:
            case packets.LinearCopy():
                ends_and_size = packet.destination, packet.source, packet.count + 1
                yield from self._move(Transfer(*ends_and_size), self._copy(*ends_and_size))
            case packets.RectangularCopy():
                yield from self._copy_rectangle(packet)
            case packets.Fill():
                yield from self._fill(packet)
            # A poll of a register is the flush of the host data path, which holds nothing here.
            case packets.Poll() if packet.polls_memory:
                yield from self._poll(packet)
            case packets.Fence():
                write_word(self._space, packet.address, packet.data, DWORD)
            case packets.Atomic():
                if packet.operation != packets.ADD_64:
                    raise _unsupported(f"atomic operation {packet.operation}")
                self._space.atomic_add(packet.address, 8, packet.data)
            case packets.Timestamp():
                write_word(self._space, packet.address, self._clock.now)
            case packets.Trap():
                self.process.listener.interrupt(packet.context)
            case packets.Nop():
                self._read_index += packet.skipped_dwords * DWORD

    def _move(self, transfer: Transfer, steps: Steps) -> Steps:
        self.events.publish(CopyStarted(self, transfer, self._clock.now))
        yield from self._timed(transfer, steps)
        self.events.publish(CopyEnded(self, self._clock.now))

    def _timed(self, transfer: Transfer, steps: Steps) -> Steps:
        start = self._clock.now
        yield from steps
        self._clock.elapse(start, transfer_ns(transfer.size))

    def _piece(self, piece: Transfer) -> AbstractContextManager[None]:
        """What surrounds the moving of bytes that follow each other."""
        return nullcontext()

    def _copy(self, destination: int, source: int, size: int) -> Steps:
        for done in range(0, size, _STEP):
            step = min(size - done, _STEP)
            with self._piece(Transfer(destination + done, source + done, step)):
                self._space.copy(destination + done, source + done, step)
            yield True

    def _copy_rectangle(self, packet: packets.RectangularCopy) -> Steps:
        width, height, depth = packet.width + 1, packet.height + 1, packet.depth + 1
        source, destination = packet.source, packet.destination
        if source.pitch == destination.pitch == packet.width:
            width, height = width * height, 1
        shift = packet.log2_element_size
        rows = (
            step
            for z in range(depth)
            for y in range(height)
            for step in self._copy(
                _row(destination, y, z, shift), _row(source, y, z, shift), width << shift
            )
        )
        size = width * height * depth << shift
        return self._move(Transfer(destination.address, source.address, size), rows)

    def _fill(self, packet: packets.Fill) -> Steps:
        element_size = 1 << packet.log2_element_size
        if element_size > DWORD:
            raise _unsupported(f"a fill with elements of {element_size} bytes")
        size = (packet.count // element_size + 1) * element_size
        element = packet.data.to_bytes(DWORD, "little")[:element_size]
        steps = self._repeat(packet.address, element, size)
        return self._move(Transfer(packet.address, None, size), steps)

    def _repeat(self, address: int, element: bytes, size: int) -> Steps:
        for done in range(0, size, _STEP):
            content = element * (min(size - done, _STEP) // len(element))
            with self._piece(Transfer(address + done, None, len(content))):
                self._space.write(address + done, content)
            yield True

    def _poll(self, packet: packets.Poll) -> Steps:
        holds = POLL_FUNCTIONS.get(packet.function)
        if holds is None:
            raise _unsupported(f"poll function {packet.function}")
        while not holds(read_word(self._space, packet.address, DWORD) & packet.mask, packet.value):
            self.waiting = True
            yield False


def _row(window: packets.Window, y: int, z: int, shift: int) -> int:
    rows = (window.y + y) * (window.pitch + 1)
    slices = (window.z + z) * (window.slice_pitch + 1)
    return int(window.address + (window.x + rows + slices << shift))


def _unsupported(what: str) -> Failure:
    return Failure(Cause.UNSUPPORTED, f"unsupported SDMA packet: {what}")
