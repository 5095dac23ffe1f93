"""The host's side of ROCm's hostcalls, through which Triton's kernels print and assert.

A wave takes a packet from a stack of free ones, pushes it on a stack of ready ones, and spins until
the host has answered. A message is spread over several packets, with a part for each lane.
"""

import itertools
import sys
from ctypes import LittleEndianStructure, c_uint32, c_uint64, sizeof

from wavetank.client.backend import KernelFault
from wavetank.client.printf import formatted
from wavetank.device.aql_packets import AmdSignal
from wavetank.gpu.memory import Memory
from wavetank.isa.targets import WAVE_SIZE

_PRINTF = 2
_TO_STDERR = 1


class _Stacks(LittleEndianStructure):
    """An entry of a stack is a packet's index, and above `index_mask` a count of its uses."""

    _fields_ = (
        ("headers", c_uint64),
        ("payloads", c_uint64),
        ("doorbell", c_uint64),
        ("free", c_uint64),
        ("ready", c_uint64),
        ("index_mask", c_uint64),
    )


class _Header(LittleEndianStructure):
    _fields_ = (
        ("next", c_uint64),
        ("lanes", c_uint64),
        ("service", c_uint32),
        ("is_ready", c_uint32),
    )


class _Part(LittleEndianStructure):
    _fields_ = (
        ("begins", c_uint64, 1),
        ("ends", c_uint64, 1),
        ("reserved", c_uint64, 3),
        ("length", c_uint64, 3),
        ("message", c_uint64, 56),
        ("words", c_uint64 * 7),
    )


class Hostcalls:
    def __init__(self, memory: Memory, waves: int) -> None:
        """A wave does not check for an empty stack, so there is a packet for each of `waves`."""
        count = 1 << waves.bit_length()

        class Buffer(LittleEndianStructure):
            _fields_ = (
                ("stacks", _Stacks),
                ("doorbell", AmdSignal),
                ("headers", _Header * count),
                ("payloads", _Part * WAVE_SIZE * count),
            )

        self._block = memory.allocate(sizeof(Buffer), "hostcall buffer", on_host=True)
        self.address = self._block.address
        self._buffer = Buffer.from_buffer(self._block.bytes.data)
        for name in ("headers", "payloads", "doorbell"):
            setattr(self._buffer.stacks, name, self.address + getattr(Buffer, name).offset)
        # An entry of 0 ends a stack, so the first packet is left out.
        self._buffer.stacks.free = self._buffer.stacks.index_mask = count - 1
        for index in range(1, count):
            self._buffer.headers[index].next = index - 1
        self._newest_answered = 0
        self._messages: dict[int, list[int]] = {}
        self._numbers = itertools.count()

    def serve(self) -> bool:
        """Whether there was a call. The ready stack is only read, so no atomic is needed."""
        stacks, waiting = self._buffer.stacks, []
        newest = entry = stacks.ready
        while entry != self._newest_answered:
            waiting.append(entry & stacks.index_mask)
            entry = self._buffer.headers[waiting[-1]].next
        self._newest_answered = newest
        for index in reversed(waiting):
            header = self._buffer.headers[index]
            if header.service != _PRINTF:
                raise KernelFault(f"a kernel asked for host service {header.service} of ROCm's")
            for lane in range(WAVE_SIZE):
                if header.lanes >> lane & 1:
                    self._take(self._buffer.payloads[index][lane])
            header.is_ready = 0
        return bool(waiting)

    def _take(self, part: _Part) -> None:
        if part.begins:
            part.begins, part.message = 0, next(self._numbers)
        self._messages.setdefault(part.message, []).extend(part.words[: part.length])
        if part.ends:
            control, *words = self._messages.pop(part.message)
            file = sys.stderr if control & _TO_STDERR else sys.stdout
            print(formatted(words), end="", file=file, flush=True)
