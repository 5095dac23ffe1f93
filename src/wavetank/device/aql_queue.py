"""The command processor's side of an AQL queue.

Packets are fetched as soon as they are published. They start in order, overlap unless they have the
barrier bit, and retire in order. A slot is given back only when its packet retires, because a
running kernel reads its own packet.
"""

import time
from collections import deque
from ctypes import sizeof
from dataclasses import dataclass

from wavetank.device import pm4, signals
from wavetank.device.aql_packets import (
    ENABLE_PROFILING,
    PACKET_SIZE,
    AmdQueue,
    BarrierPacket,
    BarrierValuePacket,
    DispatchPacket,
    Header,
    IndirectBufferPacket,
    Packet,
    PacketType,
    VendorFormat,
)
from wavetank.device.clock import PACKET_NS, Clock
from wavetank.device.dispatcher import Dispatch, Dispatcher, Origin, Status
from wavetank.device.events import PacketSubmitted
from wavetank.device.failures import Cause, Failure
from wavetank.device.numbering import Ticket
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.device.reports import wave_failure
from wavetank.device.words import read_word, write_word
from wavetank.engine.execution import Execution

_MOST_IN_FLIGHT = 32
# Plain numbers, since looking up an enumeration's member is slow.
_INVALID, _KERNEL = int(PacketType.INVALID), int(PacketType.KERNEL_DISPATCH)
_INVALID_HEADER, _CLEARED_HEADER = bytes(Header(type=_INVALID)), bytes(Header())
#: What the command processor and ROCr's trap handler write to the queue's inactive signal.
_ERROR_CODES = {
    Cause.BAD_DIMENSIONS: 1 << 1,
    Cause.BAD_GROUP_MEMORY: 1 << 2,
    Cause.BAD_CODE: 1 << 3,
    Cause.BAD_PACKET: 1 << 5,
    Cause.BAD_GROUP_SIZE: 1 << 6,
    Cause.BAD_REGISTERS: 1 << 7,
    Cause.BAD_VENDOR_PACKET: 1 << 8,
    Cause.ILLEGAL_INSTRUCTION: 1 << 30,
    Cause.TRAP: 1 << 31,
}


@dataclass(slots=True)
class Fetched:
    """A packet between its fetch and its retirement."""

    index: int
    header: Header
    content: bytes
    #: The content again, if it is a kernel's.
    kernel: DispatchPacket | None
    ticket: Ticket | None = None
    dispatch: Dispatch | None = None
    #: In timing mode: when it started, or until then the earliest that it can.
    start_ns: int = 0


class AqlQueue(Queue):
    """Kernel dispatches, barriers and AMD's vendor packets. The indices count packets."""

    consumer = "the command processor"

    def __init__(
        self, process: Process, gpu: int, ring: Ring, dispatcher: Dispatcher, clock: Clock
    ) -> None:
        super().__init__(process, gpu, ring)
        #: Of its `AmdQueue`.
        self.address = ring.read_pointer - AmdQueue.read_dispatch_id.offset
        self._dispatcher = dispatcher
        self._clock = clock
        self._fetched: deque[Fetched] = deque()
        self._in_flight: deque[Fetched] = deque()
        self._latest_ticket_ns = 0
        self._seen_at_zero: set[int] = set()

    @property
    def executions(self) -> list[Execution]:
        started = (packet.dispatch for packet in self._in_flight if packet.dispatch)
        return [it.execution for it in started if it.status is Status.RUNNING]

    def fetch(self) -> None:
        self.waiting = False
        first = self._read_index + len(self._in_flight) + len(self._fetched)
        written = self._write_pointer.read()
        if written <= first:
            return
        fetched = []
        end = min(written, self._read_index + self._ring.size // PACKET_SIZE)
        for index in range(first, end):
            if (packet := self._published(index)) is None:
                self.waiting = True
                break
            fetched.append(packet)
        self._issue_tickets(fetched)
        self._fetched.extend(fetched)
        if self.events.wants(PacketSubmitted):
            now = self._clock.host_now()
            for packet in fetched:
                self.events.publish(PacketSubmitted(self, packet.index, packet.content, now))

    def advance(self, deadline: float) -> bool:
        progressed = bool(self._in_flight) and self._retire()
        while self._fetched and self.active and self._start_next():
            self._retire()
            progressed = True
            if time.monotonic() > deadline:
                break
        return progressed

    def stop(self) -> None:
        while self._in_flight:
            if dispatch := self._in_flight.popleft().dispatch:
                self._dispatcher.cancel(dispatch)

    def post_error(self, cause: Cause) -> None:
        """Tell the runtime of a queue error as hardware does: by the queue's inactive signal."""
        signal = read_word(self._space, self.address + AmdQueue.queue_inactive_signal.offset)
        if signal:
            signals.store(self.process, signal, _ERROR_CODES[cause])

    def _slot(self, index: int) -> int:
        return self._ring.address + index * PACKET_SIZE % self._ring.size

    def _published(self, index: int) -> Fetched | None:
        """The header is read on its own and first: the rest is complete only once it is valid."""
        slot = self._slot(index)
        first_dword = self._space.read(slot, sizeof(Header))
        header = Header.from_buffer_copy(first_dword)
        # A producer that has reserved a slot may clear it before it fills it in.
        if header.type == _INVALID or first_dword == _CLEARED_HEADER:
            return None
        content = self._space.read(slot, PACKET_SIZE)
        kernel = DispatchPacket.from_buffer_copy(content) if header.type == _KERNEL else None
        return Fetched(index, header, content, kernel)

    def _issue_tickets(self, fetched: list[Fetched]) -> None:
        """Whatever their stamps say, the kernels of one queue keep their order."""
        # One doorbell may announce several packets, and only the last has its stamp.
        stamp, stamped = time.monotonic_ns(), []
        for packet in reversed(fetched):
            if kernel := packet.kernel:
                stamp = min(kernel.submitted_ns or stamp, stamp)
                stamped.append((packet, kernel, stamp))
        for packet, kernel, stamp in reversed(stamped):
            self._latest_ticket_ns = max(self._latest_ticket_ns, stamp)
            packet.ticket = self._dispatcher.ticket(self.process, kernel, self._latest_ticket_ns)

    def _start_next(self) -> bool:
        if len(self._in_flight) == _MOST_IN_FLIGHT:
            return False
        packet = self._fetched[0]
        if packet.header.barrier and self._in_flight:
            return False
        if not self._start(packet):
            return False
        self._in_flight.append(self._fetched.popleft())
        return True

    def _start(self, packet: Fetched) -> bool:
        if packet.kernel:
            number = packet.ticket.number if packet.ticket else None
            if packet.ticket and number is None:
                return False
            if not self._dispatcher.admits(number):
                self.waiting = True
                return False
            slot = self._slot(packet.index)
            origin = Origin(self.process, self.gpu, self.address, slot, packet.index)
            packet.dispatch = self._dispatcher.start(packet.kernel, origin, number)
        elif not self._perform(packet.header, packet.content):
            self.waiting = True
            return False
        return True

    def _perform(self, header: Header, content: bytes) -> bool:
        """Carry out a packet that is no dispatch, or return False if it has to wait."""
        match header.type, header.vendor_format:
            case PacketType.BARRIER_AND, _:
                return self._all_are_zero(BarrierPacket.from_buffer_copy(content))
            case PacketType.BARRIER_OR, _:
                return self._any_is_zero(BarrierPacket.from_buffer_copy(content))
            case PacketType.VENDOR_SPECIFIC, VendorFormat.BARRIER_VALUE:
                return self._value_is_reached(BarrierValuePacket.from_buffer_copy(content))
            case PacketType.VENDOR_SPECIFIC, VendorFormat.PM4_INDIRECT_BUFFER:
                packet = IndirectBufferPacket.from_buffer_copy(content)
                pm4.run_indirect_buffer(self.process, packet.address, packet.dwords)
                return True
            case PacketType.VENDOR_SPECIFIC, unknown:
                report = f"malformed AQL packet: there is no vendor format {unknown}"
                raise Failure(Cause.BAD_VENDOR_PACKET, report)
        raise Failure(Cause.BAD_PACKET, f"malformed AQL packet: a GPU has no type {header.type}")

    def _all_are_zero(self, packet: BarrierPacket) -> bool:
        """Each signal must have been seen at zero, though not all at the same time."""
        seen, all_seen = self._seen_at_zero, True
        for signal in filter(None, packet.dep_signal[:]):
            if signal in seen or signals.load(self.process, signal) == 0:
                seen.add(signal)
            else:
                all_seen = False
        if all_seen:
            seen.clear()
        return all_seen

    def _any_is_zero(self, packet: BarrierPacket) -> bool:
        return any(signals.load(self.process, each) == 0 for each in packet.dep_signal if each)

    def _value_is_reached(self, packet: BarrierValuePacket) -> bool:
        if packet.condition not in signals.CONDITIONS:
            report = f"malformed AQL packet: there is no signal condition {packet.condition}"
            raise Failure(Cause.BAD_VENDOR_PACKET, report)
        if not packet.signal:
            return True
        value = signals.load(self.process, packet.signal) & packet.mask
        return bool(signals.CONDITIONS[packet.condition](value, packet.value))

    def _retire(self) -> bool:
        in_flight = self._in_flight
        for started in in_flight:
            if started.dispatch and started.dispatch.status is Status.FAULTED:
                raise wave_failure(started.dispatch)
        before = self._read_index
        while in_flight and self._is_over(in_flight[0]):
            self._space.write(self._slot(self._read_index), _INVALID_HEADER)
            self._read_index += 1
            write_word(self._space, self._ring.read_pointer, self._read_index)
            packet = in_flight.popleft()
            whole = packet.kernel or Packet.from_buffer_copy(packet.content)
            self._complete(packet, whole.completion_signal)
        return self._read_index != before

    def _is_over(self, packet: Fetched) -> bool:
        return not packet.dispatch or packet.dispatch.status is not Status.RUNNING

    def _complete(self, packet: Fetched, signal: int) -> None:
        """Barriers with no signal take no time, since the runtime's use of them varies."""
        if not signal:
            return
        if packet.dispatch:
            self._stamp(signal, packet.dispatch.start_ns, packet.dispatch.end_ns)
        else:
            start = self._clock.now
            self._stamp(signal, start, self._clock.elapse(start, PACKET_NS))
        signals.decrement(self.process, signal)

    def _stamp(self, signal: int, start: int, end: int) -> None:
        properties = read_word(self._space, self.address + AmdQueue.queue_properties.offset, 4)
        if properties & ENABLE_PROFILING:
            signals.stamp(self.process, signal, start, end)
