"""A `Gpu`'s side of the watchdog."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wavetank.binary.code_object import CodeObject
from wavetank.gpu.fault import GpuHang
from wavetank.messages import say

if TYPE_CHECKING:
    from wavetank.checks.findings import Finding

_REMEMBERED = 64


class Watching:
    """The watchdog's `Front`."""

    def __init__(self) -> None:
        self.loaded: deque[CodeObject] = deque(maxlen=_REMEMBERED)

    def code_objects(self, process: int) -> Iterator[bytes]:
        return (bytes(code.content) for code in self.loaded)

    def is_host_waiting(self) -> bool:
        """Another thread may be about to write an array. wavetank's own do not."""
        others = set(threading.enumerate()) - {threading.current_thread()}
        return all(thread.name.startswith("wavetank ") for thread in others)

    def show(self, text: str) -> None:
        say(text)

    def give_up(self, finding: Finding) -> None:
        raise GpuHang(finding)
