"""An AQL queue and a DMA queue, which take one packet at a time and run it to its end."""

import ctypes
from ctypes import LittleEndianStructure, c_uint8, c_uint64, sizeof

from wavetank.client.backend import Backend
from wavetank.client.hostcalls import Hostcalls
from wavetank.device import operators
from wavetank.device import sdma_packets as sdma
from wavetank.device.aql_packets import (
    ARGUMENT_PADDING,
    ENABLE_PROFILING,
    AmdQueue,
    AmdSignal,
    DispatchPacket,
    Header,
    PacketType,
)
from wavetank.device.queue import Ring
from wavetank.errors import UsageError
from wavetank.gpu.packets import set_up_queue

_ARGUMENTS_SIZE = 8192
_STAGING_SIZE = 4 << 20
_LONGEST_COPY = 1 << 30
_DMA_RING_SIZE = 64
#: Between two looks at a kernel's hostcalls and faults.
_SHORTEST_WAIT_NS, _LONGEST_WAIT_NS = 20_000, 200_000_000
_USER_SIGNAL = 1
_MINUS_ONE = (1 << 64) - 1


class _DmaRing(LittleEndianStructure):
    """One copy and its signal fill the ring exactly, with a dword that does nothing."""

    _pack_ = 4
    _layout_ = "ms"
    _fields_ = (("copy", sdma.LinearCopy), ("nop", sdma.Nop), ("signal", sdma.Atomic))


class _Shared(LittleEndianStructure):
    """What the stream and the device both see. The AQL ring has a single slot."""

    _fields_ = (
        ("operator", c_uint8 * operators.ROOM),
        ("arguments", c_uint8 * _ARGUMENTS_SIZE),
        ("packet", DispatchPacket),
        ("dma", _DmaRing),
        ("dma_read", c_uint64),
        ("dma_written", c_uint64),
        ("queue", AmdQueue),
        ("signal", AmdSignal),
    )


class Stream:
    """However a call ends, Ctrl-C included, the GPU is idle and usable afterwards."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._block = backend.memory.allocate(sizeof(_Shared), "queues", on_host=True)
        self._staging = backend.memory.allocate(_STAGING_SIZE, "staging buffer", on_host=True)
        shared = self._shared = _Shared.from_buffer(self._block.bytes.data)
        base = self._block.address
        self.queue_address = base + _Shared.queue.offset
        self._signal = base + _Shared.signal.offset
        shared.signal.kind = _USER_SIGNAL
        shared.queue.queue_properties = ENABLE_PROFILING
        shared.queue.queue_inactive_signal = backend.error_signal
        shared.dma.signal = sdma.Atomic(
            opcode=sdma.Opcode.ATOMIC,
            operation=sdma.ADD_64,
            address=self._signal + AmdSignal.value.offset,
            data=_MINUS_ONE,
        )
        self._aql = set_up_queue(shared.queue, self.queue_address, base + _Shared.packet.offset)
        self._dma = Ring(
            address=base + _Shared.dma.offset,
            size=_DMA_RING_SIZE,
            read_pointer=base + _Shared.dma_read.offset,
            write_pointer=base + _Shared.dma_written.offset,
        )
        self._create_queues()

    def launch(
        self, packet: DispatchPacket, arguments: bytes, operator: str, hostcalls: Hostcalls | None
    ) -> int:
        """Return the kernel's duration in nanoseconds."""
        if len(arguments) > _ARGUMENTS_SIZE - ARGUMENT_PADDING:
            raise UsageError(f"a kernel's arguments of {len(arguments)} bytes are too long")
        shared = self._shared
        content = operators.name_operator(packet, operator) + arguments + bytes(ARGUMENT_PADDING)
        ctypes.memmove(self._block.pointer, content, len(content))
        packet.kernarg_address = self._block.address + _Shared.arguments.offset
        packet.completion_signal = self._signal
        packet.flags = bytes(Header(barrier=1, acquire_fence_scope=2, release_fence_scope=2))[1]
        shared.packet = packet
        shared.signal.value = 1
        try:
            shared.queue.write_dispatch_id += 1
            self._backend.ring_doorbell()
            self._wait(hostcalls)
        except BaseException:
            self._reset()
            raise
        return int(shared.signal.end_ts - shared.signal.start_ts)

    def upload(self, address: int, pointer: int, size: int) -> None:
        """Copy from this process's memory to the GPU's."""
        for done in range(0, size, _STAGING_SIZE):
            piece = min(size - done, _STAGING_SIZE)
            ctypes.memmove(self._staging.pointer, pointer + done, piece)
            self.copy(address + done, self._staging.address, piece)

    def download(self, pointer: int, address: int, size: int) -> None:
        """Copy from the GPU's memory to this process's."""
        for done in range(0, size, _STAGING_SIZE):
            piece = min(size - done, _STAGING_SIZE)
            self.copy(self._staging.address, address + done, piece)
            ctypes.memmove(pointer + done, self._staging.pointer, piece)

    def copy(self, destination: int, source: int, size: int) -> None:
        """Copy between two of the GPU's addresses, with the DMA engine."""
        shared = self._shared
        for done in range(0, size, _LONGEST_COPY):
            shared.dma.copy = sdma.LinearCopy(
                opcode=sdma.Opcode.COPY,
                count=min(size - done, _LONGEST_COPY) - 1,
                source=source + done,
                destination=destination + done,
            )
            shared.signal.value = 1
            try:
                shared.dma_written += _DMA_RING_SIZE
                self._wait()
            except BaseException:
                self._reset()
                raise

    def _wait(self, hostcalls: Hostcalls | None = None) -> None:
        patience = _SHORTEST_WAIT_NS if hostcalls else _LONGEST_WAIT_NS
        while not self._backend.wait(self._block, _Shared.signal.offset, patience):
            called = hostcalls and hostcalls.serve()
            patience = _SHORTEST_WAIT_NS if called else min(2 * patience, _LONGEST_WAIT_NS)

    def _create_queues(self) -> None:
        self._backend.create_queue(self._aql, dma=False)
        self._backend.create_queue(self._dma, dma=True)

    def _reset(self) -> None:
        shared = self._shared
        self._backend.destroy_queue(self._aql)
        self._backend.destroy_queue(self._dma)
        shared.packet.type = PacketType.INVALID
        shared.queue.read_dispatch_id = shared.queue.write_dispatch_id
        shared.dma_read = shared.dma_written
        self._create_queues()
