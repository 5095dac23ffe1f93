"""What the device publishes. Results and progress listen, and drive nothing."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from wavetank.device.dispatcher import Dispatch
    from wavetank.device.failures import Failure


@dataclass(slots=True)
class KernelEnded:
    """A kernel has finished, faulted or been cancelled; its `status` says which."""

    dispatch: Dispatch


@dataclass(slots=True)
class KernelsRunning:
    """Published a few times a second while kernels run, the oldest first."""

    dispatches: Sequence[Dispatch]


@dataclass(slots=True)
class QueueFailed:
    """Published just before the front end hears of the failure."""

    failure: Failure


@dataclass(slots=True)
class Unrepeatable:
    """In timing mode, the host's speed has decided something: another run may take other cycles."""


Event = KernelEnded | KernelsRunning | QueueFailed | Unrepeatable
_Kind = TypeVar("_Kind", bound=Event)


class EventStream:
    """Calls each subscriber with the events of its kind, on the device's thread."""

    def __init__(self) -> None:
        self._subscribers: dict[type, list[Callable[[Any], None]]] = {}

    def subscribe(self, kind: type[_Kind], subscriber: Callable[[_Kind], None]) -> None:
        self._subscribers.setdefault(kind, []).append(subscriber)

    def publish(self, event: Event) -> None:
        for subscriber in self._subscribers.get(type(event), ()):
            subscriber(event)
