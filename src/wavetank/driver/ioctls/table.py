"""Finds an ioctl's function. Arguments grow from version to version, so only its number counts."""

import ctypes
import errno
import functools
from collections.abc import Callable
from typing import Any

from wavetank.driver.calls import Call, look_up
from wavetank.driver.files import KFD_DEVICE
from wavetank.driver.layout import S
from wavetank.driver.protocol import IOCTL_KEY
from wavetank.driver.session import Session

Handler = Callable[[Session, S, Call], None]


class _Table:
    """The ioctls of one kind of device. Calling it decorates the function of one of them."""

    def __init__(self, letter: str) -> None:
        self._base = ord(letter) << 8
        self._entries: dict[int, tuple[type[Any], Handler[Any]]] = {}

    def __call__(self, number: int, argument: type[S]) -> Callable[[Handler[S]], Handler[S]]:
        def register(handler: Handler[S]) -> Handler[S]:
            self._entries[self._base | number] = argument, handler
            return handler

        return register

    def names(self) -> dict[int, str]:
        return {key: handler.__name__ for key, (_, handler) in self._entries.items()}

    def serve(self, session: Session, call: Call) -> None:
        key = call.request.command & IOCTL_KEY
        argument, handler = look_up(self._entries, key, errno.ENOTTY)
        call.extend(ctypes.sizeof(argument))
        handler(session, call.view(argument), call)


kfd_ioctl = _Table("K")
drm_ioctl = _Table("d")


def name_of(command: int) -> str | None:
    return ioctl_names().get(command & IOCTL_KEY)


@functools.cache
def ioctl_names() -> dict[int, str]:
    """The name of each ioctl's function, by its key."""
    return kfd_ioctl.names() | drm_ioctl.names()


def dispatch(session: Session, call: Call) -> None:
    table = kfd_ioctl if call.request.device == KFD_DEVICE else drm_ioctl
    table.serve(session, call)
