"""Accepts the shim's connections and answers their requests."""

import contextlib
import ctypes
import errno
import itertools
import os
import signal
import socket
from functools import partial
from pathlib import Path

from wavetank.binary.choice import lack_of_code
from wavetank.driver.calls import Call, Refusal, look_up, require
from wavetank.driver.files import Files
from wavetank.driver.host import HostMemory
from wavetank.driver.linux import peer_of, round_up_to_page
from wavetank.driver.observing import Observer
from wavetank.driver.pacing import Pacer
from wavetank.driver.protocol import PAYLOAD_LIMIT, Extent, Kind, Lookup, Request
from wavetank.driver.session import Session
from wavetank.driver.system import System
from wavetank.messages import say

_MESSAGE_LIMIT = ctypes.sizeof(Request) + PAYLOAD_LIMIT


class Server:
    def __init__(self, listener: socket.socket, system: System, pacer: Pacer) -> None:
        self._listener = listener
        self._system = system
        self._loop = system.loop
        self._files = Files(system)
        self._pacer = pacer
        pacer.status.guards_memory = system.custodian is not None
        self._observer = Observer(system, pacer.status)
        #: Each connection, and the number of the session that lives as long as it does, or 0.
        self._connections: dict[socket.socket, int] = {}
        self._sessions: dict[int, Session] = {}
        self._session_numbers = itertools.count(1)
        self._loop.watch(listener.fileno(), self._accept)

    def step(self) -> None:
        self._pacer.step(self._sessions.values())

    def close(self) -> None:
        """End the processes that still use the GPUs."""
        for connection, number in tuple(self._connections.items()):
            if number:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(self._sessions[number].pid, signal.SIGKILL)
            self._drop(connection)

    def flush_output(self) -> None:
        """Have the processes write what their C library holds for stdout and other files."""
        for session in self._sessions.values():
            session.host.flush_output()

    @property
    def processes(self) -> list[int]:
        return [session.pid for session in self._sessions.values()]

    def survivors(self) -> list[int]:
        """The processes that use the GPUs, and are not on their way out."""
        self._loop.turn(0)
        return self.processes

    def _accept(self) -> None:
        connection, _ = self._listener.accept()
        # An abstract socket has no permissions of its own.
        if peer_of(connection).uid != os.geteuid():
            connection.close()
            return
        self._connections[connection] = 0
        self._loop.watch(connection.fileno(), partial(self._receive, connection))

    def _drop(self, connection: socket.socket) -> None:
        self._loop.unwatch(connection.fileno())
        connection.close()
        if number := self._connections.pop(connection):
            session = self._sessions.pop(number)
            session.close()
            self._observer.end(session)

    def _receive(self, connection: socket.socket) -> None:
        try:
            message, brought, _, _ = socket.recv_fds(connection, _MESSAGE_LIMIT, 1)
        except ConnectionError:
            message, brought = b"", []
        if len(message) < ctypes.sizeof(Request):
            self._drop(connection)
            return
        call = Call(connection, message, brought)
        try:
            self._handle(call)
        except Refusal as refusal:
            call.answer(refusal.number)
        else:
            if not call.deferred:
                call.answer()

    def _handle(self, call: Call) -> None:
        request = call.request
        match request.kind:
            case Kind.IOCTL:
                self._observer.ioctl(self._session(call), call)
                if call.done_ns:
                    self._pacer.serve(self._session(call), call)
            case Kind.OPEN:
                path, lookup = os.fsdecode(bytes(call.payload)), Lookup(request.command)
                descriptor, call.reply.value = self._files.open(path, lookup)
                call.descriptors.append(descriptor)
            case Kind.ATTACH:
                self._attach(call)
            case Kind.FORGET:
                self._session(call).ranges.forget(request.address, round_up_to_page(request.size))
            case Kind.SNAPSHOT:
                descriptor, call.reply.value = self._session(call).ranges.snapshot()
                call.descriptors.append(descriptor)
            case Kind.GUARD:
                call.reply.value = self._session(call).allocations.guard(call.view(Extent))
            case Kind.FAULT:
                call.payload[:] = bytes(self._session(call).allocations.open(request.address))
            case Kind.CLOCK:
                call.reply.value = self._system.machine.clock.now
            case Kind.NOTE:
                self._take_note(call)
            case Kind.ROCTX | Kind.CODE | Kind.CALLS | Kind.M5OP:
                self._observer.serve(self._session(call), call)
            case _:
                self._pacer.serve(self._session(call), call)

    def _take_note(self, call: Call) -> None:
        if checker := getattr(self._system.machine, "checker", None):
            from wavetank.driver.notes import take_note

            take_note(checker, self._session(call), call)

    def _session(self, call: Call) -> Session:
        return look_up(self._sessions, call.request.session, errno.EBADF)

    def _attach(self, call: Call) -> None:
        require(call.brought, errno.EBADF)
        ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        number = call.reply.value = self._connections[call.connection] = next(self._session_numbers)
        pid = peer_of(call.connection).pid
        host = HostMemory(pid, call.brought[0], ours)
        self._sessions[number] = Session(self._system, pid, host)
        self._observer.begin(self._sessions[number])
        self._check_code(pid)
        pacer = self._pacer
        call.descriptors += os.dup(pacer.status_file), os.dup(pacer.wake_event), theirs.detach()

    def _check_code(self, pid: int) -> None:
        """A child of the program was not examined before it started, and ROCm would say little."""
        target = self._system.nodes[0].config.target
        with contextlib.suppress(OSError):  # The process may have gone.
            if complaint := lack_of_code(Path(f"/proc/{pid}/exe"), target):
                say(complaint)
