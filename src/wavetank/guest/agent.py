"""Runs in the guest, as its first process: starts the program, and carries all that it says.

The guest runs this file with the host's own Python, so it imports only the standard library. Both
ends of the channel, a virtio serial port, are declared here.
"""

import contextlib
import fcntl
import glob
import marshal
import os
import select
import signal
import socket
import struct
import sys
import termios
import time
from collections.abc import Iterator
from enum import IntEnum
from typing import Any

#: The abstract socket on which the preloaded library reaches the agent.
SOCKET_NAME = "wavetank-guest"
#: It makes a process flush its streams and exit. native/guest/marks.c has the other half.
_FINISH_SIGNAL = signal.SIGRTMAX - 3
_FINISH_SECONDS = 5.0
CHUNK = 1 << 16
_LENGTH = struct.Struct("<I")
_CREDENTIALS = struct.Struct("iII")
_CANNOT_RUN = 126


class Kind(IntEnum):
    """A message is a tuple of its kind and what is listed here."""

    # To the guest.
    #: The file to run, its arguments, its environment, the working folder, the umask, whether each
    #: of the three streams is a terminal, the terminal's size, and whether the outputs are one.
    START = 1
    #: Bytes of standard input, or none at its end. The next may follow once these are `TAKEN`.
    INPUT = 2
    #: Its number, and whether it is for all the program's process group.
    SIGNAL = 3
    #: The terminal's size.
    RESIZE = 4
    #: A stream that nobody reads any more.
    CLOSE = 5
    #: A call's number, and the reply.
    REPLY = 6
    #: Write out the program's output and files, and answer with `SETTLED`.
    SETTLE = 7
    #: End the program.
    FINISH = 8

    # To the host.
    READY = 16
    #: The stream, and bytes.
    OUTPUT = 17
    TAKEN = 18
    SIGNALLED = 19
    #: A number for it, the process, and a request of `driver.protocol`.
    CALL = 20
    SETTLED = 21
    #: The exit status, or the negated signal.
    EXIT = 22


def pack(kind: Kind, *fields: object) -> bytes:
    body = marshal.dumps((int(kind), *fields))  # type: ignore[arg-type]
    return _LENGTH.pack(len(body)) + body


def unpack(received: bytearray) -> Iterator[tuple[Any, ...]]:
    """Take the whole messages from the front."""
    while len(received) >= _LENGTH.size:
        end = _LENGTH.size + _LENGTH.unpack_from(received)[0]
        if len(received) < end:
            return
        message = marshal.loads(received[_LENGTH.size : end])
        del received[:end]
        yield message


class Agent:
    def __init__(self, port: int) -> None:
        self._port, self._received = port, bytearray()
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.bind(f"\0{SOCKET_NAME}")
        self._listener.listen(socket.SOMAXCONN)
        self._calls: dict[int, socket.socket] = {}
        self._program = 0
        self._terminal: int | None = None
        #: Where standard input goes, and what has yet to.
        self._input: int | None = None
        self._unwritten = b""
        #: The host's stream for each descriptor that the program writes to.
        self._outputs: dict[int, int] = {}
        self._children, wake_up = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda number, frame: None)

    def serve(self) -> None:
        self._send(Kind.READY)
        while True:
            sources = self._port, self._children, self._listener.fileno(), *self._outputs
            sinks = [self._input] if self._unwritten and self._input is not None else []
            readable, writable, _ = select.select(sources, sinks, [])
            if writable:
                self._feed()
            for descriptor in self._outputs.keys() & readable:
                self._forward(descriptor)
            if self._listener.fileno() in readable:
                self._take_call()
            if self._children in readable:
                self._reap()
            if self._port in readable:
                self._received += os.read(self._port, CHUNK)
                for message in unpack(self._received):
                    self._obey(*message)

    def _send(self, kind: Kind, *fields: object) -> None:
        rest = memoryview(pack(kind, *fields))
        while rest:
            rest = rest[os.write(self._port, rest) :]

    def _obey(self, kind: int, *fields: Any) -> None:
        match kind:
            case Kind.START:
                self._start(*fields)
            case Kind.INPUT:
                self._take_input(*fields)
            case Kind.SIGNAL:
                number, to_group = fields
                with contextlib.suppress(ProcessLookupError):
                    os.kill(-self._program if to_group else self._program, number)
                self._send(Kind.SIGNALLED)
            case Kind.RESIZE if self._terminal is not None:
                termios.tcsetwinsize(self._terminal, *fields)
            case Kind.CLOSE:
                for descriptor in [it for it, stream in self._outputs.items() if stream in fields]:
                    self._close(descriptor)
            case Kind.REPLY:
                with self._calls.pop(fields[0]) as caller, contextlib.suppress(OSError):
                    caller.send(fields[1])
            case Kind.SETTLE:
                self._settle()
                self._send(Kind.SETTLED)
            case Kind.FINISH:
                self._finish()

    def _start(
        self,
        path: bytes,
        arguments: list[bytes],
        environment: dict[bytes, bytes],
        folder: bytes,
        umask: int,
        terminals: tuple[bool, bool, bool],
        size: tuple[int, int],
        merged: bool,
    ) -> None:
        streams = self._open_streams(terminals[: 3 - merged], size)
        streams += streams[-1:] * merged
        self._program = os.fork()
        if self._program:
            for descriptor in set(streams):
                os.close(descriptor)
            return
        try:
            os.setsid()
            for number, descriptor in enumerate(streams):
                os.dup2(descriptor, number)
            if any(terminals):
                fcntl.ioctl(terminals.index(True), termios.TIOCSCTTY, 0)
            for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored, signal.SIG_DFL)
            os.umask(umask)
            os.chdir(folder)
            os.execve(path, arguments, environment)
        except OSError as error:
            name = os.fsdecode(arguments[0])
            print(f"wavetank: cannot run {name} in the guest: {error.strerror}", file=sys.stderr)
        finally:
            os._exit(_CANNOT_RUN)

    def _open_streams(self, terminals: tuple[bool, ...], size: tuple[int, int]) -> list[int]:
        """Return the program's ends."""
        if any(terminals):
            self._terminal, line = os.openpty()
            termios.tcsetwinsize(self._terminal, size)
            # The host's terminal does that.
            settings = termios.tcgetattr(line)
            settings[1] &= ~termios.ONLCR
            termios.tcsetattr(line, termios.TCSANOW, settings)
            self._outputs[os.dup(self._terminal)] = terminals.index(True, 1)
        theirs, ours = (line, self._terminal) if terminals[0] else os.pipe()
        assert ours is not None
        streams, self._input = [theirs], ours
        for number, is_terminal in enumerate(terminals[1:], 1):
            if is_terminal:
                streams.append(line)
            else:
                reader, writer = os.pipe()
                self._outputs[reader] = number
                streams.append(writer)
        for descriptor in (ours, *self._outputs):
            os.set_blocking(descriptor, False)
        return streams

    def _take_input(self, data: bytes) -> None:
        if self._input is not None and not data:
            if self._input != self._terminal:
                os.close(self._input)
            self._input = None
        self._unwritten += data

    def _feed(self) -> None:
        assert self._input is not None
        try:
            self._unwritten = self._unwritten[os.write(self._input, self._unwritten) :]
        except BlockingIOError:
            return
        except OSError:  # The program has closed it, and the host is asked for no more.
            self._input = None
            return
        if not self._unwritten:
            self._send(Kind.TAKEN)

    def _forward(self, descriptor: int) -> bool:
        """Say whether there was anything."""
        try:
            data = os.read(descriptor, CHUNK)
        except BlockingIOError:
            return False
        except OSError:  # The terminal's last user has gone.
            data = b""
        if data:
            self._send(Kind.OUTPUT, self._outputs[descriptor], data)
        else:
            self._close(descriptor)
        return bool(data)

    def _close(self, descriptor: int) -> None:
        del self._outputs[descriptor]
        os.close(descriptor)

    def _settle(self) -> None:
        """A process that never stops writing is not waited for."""
        for descriptor in list(self._outputs):
            for _ in range(CHUNK >> 10):
                if not self._forward(descriptor):
                    break
        os.sync()

    def _take_call(self) -> None:
        caller, _ = self._listener.accept()
        peer = caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
        if request := caller.recv(CHUNK):
            self._calls[caller.fileno()] = caller
            self._send(Kind.CALL, caller.fileno(), _CREDENTIALS.unpack(peer)[0], request)
        else:
            caller.close()

    def _reap(self) -> bool:
        """Say whether the program has ended. Orphans come here too."""
        ended = False
        with contextlib.suppress(BlockingIOError):
            os.read(self._children, CHUNK)
        with contextlib.suppress(ChildProcessError):
            while (child := os.waitpid(-1, os.WNOHANG))[0]:
                if child[0] == self._program:
                    self._settle()
                    self._send(Kind.EXIT, os.waitstatus_to_exitcode(child[1]))
                    ended = True
        return ended

    def _finish(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(-1, _FINISH_SIGNAL)
        deadline = time.monotonic() + _FINISH_SECONDS
        while not self._reap():
            if time.monotonic() > deadline:
                self._settle()
                self._send(Kind.EXIT, 0)
                return
            for descriptor in list(self._outputs):
                self._forward(descriptor)
            time.sleep(0.02)


def _open_port() -> int:
    """It appears a moment after its driver has been loaded."""
    while not (found := glob.glob("/dev/vport*")):
        time.sleep(0.01)
    return os.open(found[0], os.O_RDWR)


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("this is to run only as the first process of a guest, whose others it may end")
    Agent(_open_port()).serve()
