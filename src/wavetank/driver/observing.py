"""Publishes what only the driver and the shim can see of a program, as far as anyone listens."""

import errno
import os
from functools import partial

from wavetank.binary.errors import BadBinary
from wavetank.binary.line_table import has_line_table
from wavetank.device.events import (
    CodeLoaded,
    HostCalls,
    HostCallsRead,
    MemoryChanged,
    ProcessEnded,
)
from wavetank.driver import annotations, linux, memory_events
from wavetank.driver.annotations import Annotations
from wavetank.driver.call_ring import CallRing
from wavetank.driver.calls import Call, Refusal, require
from wavetank.driver.ioctls import dispatch
from wavetank.driver.m5ops import M5ops
from wavetank.driver.protocol import Kind, Status
from wavetank.driver.session import Session
from wavetank.driver.system import System

_SECONDS_BETWEEN_READS = 0.05


class Observer:
    def __init__(self, system: System, status: Status) -> None:
        self._machine, self._loop = system.machine, system.loop
        self._events, self._clock = system.machine.events, system.machine.clock
        self._status = status
        self._range_ids = annotations.range_ids()
        self._annotations: dict[Session, Annotations] = {}
        self._m5ops: dict[Session, M5ops] = {}
        self._rings: dict[Session, CallRing] = {}
        self._clock.host_now = lambda: max(int(status.host_ns), self._clock.now)

    def begin(self, session: Session) -> None:
        wants, status = self._events.wants, self._status
        status.wants_annotations = any(map(wants, annotations.KINDS))
        status.wants_code = wants(CodeLoaded)
        self._annotations[session] = Annotations(self._machine, session.pid, self._range_ids)
        self._m5ops[session] = M5ops(self._machine, self._annotations[session])
        if wants(HostCalls):
            self._clock.on_move = partial(setattr, status, "device_ns")
            status.device_ns = self._clock.now
            self._read_calls()

    def end(self, session: Session) -> None:
        """After the session's queues have gone."""
        if ring := self._rings.pop(session, None):
            self._events.publish(HostCalls(session.pid, ring.take()))
        self._annotations.pop(session).close()
        del self._m5ops[session]
        self._events.publish(ProcessEnded(session.pid, self._clock.host_now()))

    def ioctl(self, session: Session, call: Call) -> None:
        if not self._events.wants(MemoryChanged):
            dispatch(session, call)
            return
        for change in memory_events.dispatch_and_describe(session, call):
            self._events.publish(MemoryChanged(session.pid, *change, self._clock.host_now()))

    def serve(self, session: Session, call: Call) -> None:
        match call.request.kind:
            case Kind.ROCTX:
                self._annotations[session].serve(call)
            case Kind.M5OP:
                self._m5ops[session].serve(call)
            case Kind.CODE:
                self._take_code(session, call)
            case Kind.CALLS if session in self._rings:
                self._read_calls()
            case Kind.CALLS:
                require(self._events.wants(HostCalls))
                descriptor = linux.memory_file("wavetank-calls")
                call.descriptors.append(descriptor)
                self._rings[session] = CallRing(descriptor)
            case _:
                raise Refusal(errno.EINVAL)

    def _read_calls(self) -> None:
        for session, ring in self._rings.items():
            self._events.publish(HostCalls(session.pid, ring.take()))
        self._events.publish(HostCallsRead(self._clock.now))
        self._loop.call_later(_SECONDS_BETWEEN_READS, self._read_calls)

    def _take_code(self, session: Session, call: Call) -> None:
        """The runtime has accepted the code object's place, but has not looked at it yet."""
        request = call.request
        try:
            if call.brought:
                with open(call.brought[0], "rb") as file:
                    content = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
            else:
                require(session.host.has(request.address, request.size), errno.EFAULT)
                content = bytes(session.host.read(request.address, request.size))
            if has_line_table(content):
                self._events.publish(CodeLoaded(session.pid, content))
        except BadBinary:
            raise Refusal(errno.EINVAL) from None
