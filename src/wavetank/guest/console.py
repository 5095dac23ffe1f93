"""The guest's serial console, which has its kernel's log."""

import contextlib
import socket
from pathlib import Path
from typing import BinaryIO

from wavetank.binary.reading import printable

LOG_NAME = "guest.log"
_KEPT_BYTES, _SHOWN_LINES = 1 << 16, 25


class Console:
    def __init__(self, connection: socket.socket, path: Path) -> None:
        self._connection, self.path = connection, path
        path.unlink(missing_ok=True)
        self._file: BinaryIO = path.open("xb", buffering=0)
        self._end = b""
        connection.setblocking(False)

    def close(self) -> None:
        self.drain()
        self._file.close()

    def receive(self) -> None:
        """Raises `ConnectionError` if QEMU has gone, and `BlockingIOError` if there is nothing."""
        if not (data := self._connection.recv(_KEPT_BYTES)):
            raise ConnectionResetError
        data = data.replace(b"\r", b"")
        self._file.write(data)
        self._end = (self._end + data)[-_KEPT_BYTES:]

    def drain(self) -> None:
        with contextlib.suppress(ConnectionError, BlockingIOError):
            while True:
                self.receive()

    @property
    def text(self) -> str:
        """The log's last part."""
        self.drain()
        return self._end.decode(errors="replace")

    def ending(self) -> str:
        """The last lines, for the end of an error message."""
        lines = [f"  {printable(line)}" for line in self.text.splitlines()[-_SHOWN_LINES:]]
        return "\n".join([f"The end of {self.path}:", *lines]) if lines else "Its log is empty."
