"""One request from a program's thread, and its reply."""

import contextlib
import ctypes
import errno
import os
import socket
from collections.abc import Mapping, Sequence
from typing import TypeVar

from wavetank.driver.layout import S
from wavetank.driver.protocol import Reply, Request

K = TypeVar("K")
V = TypeVar("V")


class Refusal(Exception):
    """The request fails with this `errno`, as it would in the kernel."""

    def __init__(self, number: int) -> None:
        super().__init__(os.strerror(number))
        self.number = number


def require(condition: object, number: int = errno.EINVAL) -> None:
    if not condition:
        raise Refusal(number)


def look_up(table: Mapping[K, V], key: K, number: int = errno.EINVAL) -> V:
    require(key in table, number)
    return table[key]


class Call:
    """The server answers a call when its handler returns, unless the handler has deferred it."""

    #: How many have been answered. Each answer wakes a thread.
    answers = 0

    def __init__(self, connection: socket.socket, message: bytes, brought: Sequence[int]) -> None:
        self.connection = connection
        self.request = Request.from_buffer_copy(message)
        #: Goes back with the reply, so a handler answers by writing to it.
        self.payload = bytearray(message[ctypes.sizeof(Request) :])
        self._padding = 0
        self.brought = brought
        self.reply = Reply()
        #: Descriptors for the reply, which closes them.
        self.descriptors: list[int] = []
        self.deferred = False
        #: The simulated time until which the call lasts, if it takes any.
        self.done_ns = 0

    def extend(self, size: int) -> None:
        """As in Linux, an older and shorter argument reads as zeros beyond its end."""
        self._padding = max(size - len(self.payload), 0)
        self.payload += bytes(self._padding)

    def view(self, structure: type[S], offset: int = 0) -> S:
        """Part of the payload as a structure."""
        require(offset + ctypes.sizeof(structure) <= len(self.payload))
        return structure.from_buffer(self.payload, offset)

    def give_descriptor(self, descriptor: int, structure: type[S], field: str) -> None:
        """Hand a descriptor over, with its number in the program in a field of the payload."""
        if self._padding:
            os.close(descriptor)
            raise Refusal(errno.EINVAL)
        self.descriptors.append(descriptor)
        self.reply.descriptor_offset = getattr(structure, field).offset

    def answer(self, error: int = 0) -> None:
        Call.answers += 1
        self.reply.error = error
        message = bytes(self.reply) + self.payload[: len(self.payload) - self._padding]
        with contextlib.suppress(OSError):  # The program may have died while it waited.
            if self.descriptors:
                socket.send_fds(self.connection, [message], self.descriptors)
            else:
                self.connection.send(message)
        for descriptor in self.descriptors:
            os.close(descriptor)
