"""Finds an ioctl's function. Arguments grow from version to version, so only its number counts."""

import errno
from collections.abc import Callable
from typing import Any

from wavetank.driver.calls import Call, look_up
from wavetank.driver.files import KFD_DEVICE
from wavetank.driver.layout import S
from wavetank.driver.session import Session

Handler = Callable[[Session, S, Call], None]

_handlers: dict[tuple[bool, int], tuple[type[Any], Handler[Any]]] = {}


def _registrar(
    is_kfd: bool, letter: str, number: int, argument: type[S]
) -> Callable[[Handler[S]], Handler[S]]:
    def register(handler: Handler[S]) -> Handler[S]:
        _handlers[is_kfd, ord(letter) << 8 | number] = argument, handler
        return handler

    return register


def kfd_ioctl(number: int, argument: type[S]) -> Callable[[Handler[S]], Handler[S]]:
    return _registrar(True, "K", number, argument)


def drm_ioctl(number: int, argument: type[S]) -> Callable[[Handler[S]], Handler[S]]:
    return _registrar(False, "d", number, argument)


def dispatch(session: Session, call: Call) -> None:
    request = call.request
    key = request.device == KFD_DEVICE, request.command & 0xFFFF
    argument, handler = look_up(_handlers, key, errno.ENOTTY)
    handler(session, call.view(argument), call)
