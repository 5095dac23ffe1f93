"""QEMU's monitor, by the QMP protocol."""

import json
import socket
from collections.abc import Callable
from typing import Any

from wavetank.errors import WavetankError

#: It serves the guest until the condition holds.
Wait = Callable[[Callable[[], object]], None]

_ADDRESS_PORT, _DATA_PORT = 0xCF8, 0xCFC
_CONFIGURATION_ENABLE = 1 << 31
_WIDTHS = {1: "b", 2: "h", 4: "w"}


class Monitor:
    """Some commands end only if the GPU answers meanwhile, so none simply blocks."""

    def __init__(self, connection: socket.socket, wait: Wait) -> None:
        self._connection, self._wait = connection, wait
        self._received = b""
        self._replies: list[dict[str, Any]] = []
        self._has_negotiated = False

    def receive(self) -> None:
        """Raises `ConnectionError` if QEMU has gone."""
        if not (data := self._connection.recv(1 << 16)):
            raise ConnectionResetError
        *lines, self._received = (self._received + data).split(b"\n")
        self._replies += [it for it in map(json.loads, lines) if it.keys() & {"return", "error"}]

    def execute(self, command: str, arguments: dict[str, object] | None = None) -> Any:
        if not self._has_negotiated:
            self._has_negotiated = True
            self.execute("qmp_capabilities")
        request = {"execute": command, "arguments": arguments or {}}
        self._connection.sendall(json.dumps(request).encode())
        self._wait(lambda: self._replies)
        reply = self._replies.pop(0)
        if "error" in reply:
            raise WavetankError(f"QEMU has refused {command}: {reply['error']['desc']}")
        return reply["return"]

    def migrate(self, command: str, descriptor: int) -> None:
        """Save or load all but the RAM and the GPU, through a file that QEMU has inherited."""
        capabilities = [{"capability": "x-ignore-shared", "state": True}]
        self.execute("migrate-set-capabilities", {"capabilities": capabilities})
        self.execute(command, {"uri": f"file:/proc/self/fd/{descriptor}"})
        while (report := self.execute("query-migrate")).get("status") != "completed":
            if report.get("status") == "failed":
                raise WavetankError(f"QEMU's {command} has failed: {report.get('error-desc')}")

    def configure(self, slot: int, writes: list[tuple[int, bytes]]) -> None:
        """Write to the configuration space of a device on the root bus, as the guest would."""
        address = int(self._human(f"i /w {_ADDRESS_PORT:#x}").split("=")[1], 16)
        for offset, data in writes:
            self._human(
                f"o /w {_ADDRESS_PORT:#x} {_CONFIGURATION_ENABLE | slot << 11 | offset & ~3}"
            )
            value = int.from_bytes(data, "little")
            self._human(f"o /{_WIDTHS[len(data)]} {_DATA_PORT + offset % 4:#x} {value}")
        self._human(f"o /w {_ADDRESS_PORT:#x} {address}")

    def _human(self, line: str) -> str:
        return str(self.execute("human-monitor-command", {"command-line": line}))
