"""What the device and its front end publish. Results and progress listen, and drive nothing.

Times are on the device's clock. Some events cost the program time, and are published only if they
have a subscriber by the time that it first uses a GPU.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from wavetank.device.dispatcher import Dispatch
    from wavetank.device.failures import Failure
    from wavetank.device.queue import Queue
    from wavetank.device.sdma_queue import Transfer


class Event:
    """The base of all events."""

    __slots__ = ()


@dataclass(slots=True)
class KernelStarted(Event):
    """A kernel has left its queue. In timing mode it may yet have to wait for a hardware queue."""

    dispatch: Dispatch


@dataclass(slots=True)
class KernelEnded(Event):
    """A kernel has finished, faulted or been cancelled; its `status` says which."""

    dispatch: Dispatch


@dataclass(slots=True)
class KernelsRunning(Event):
    """Published a few times a second while kernels run, the oldest first."""

    dispatches: Sequence[Dispatch]


@dataclass(slots=True)
class WavesRan(Event):
    """Precedes `KernelEnded` in timing mode. The model lists waves only for a subscriber."""

    dispatch: Dispatch


@dataclass(slots=True)
class QueueCreated(Event):
    queue: Queue
    time_ns: int


@dataclass(slots=True)
class QueueDestroyed(Event):
    queue: Queue
    time_ns: int


@dataclass(slots=True)
class QueueFailed(Event):
    """Published just before the front end hears of the failure."""

    failure: Failure
    queue: Queue
    time_ns: int


@dataclass(slots=True)
class PacketSubmitted(Event):
    """The device has come upon an AQL packet."""

    queue: Queue
    index: int
    content: bytes
    time_ns: int


@dataclass(slots=True)
class CopyStarted(Event):
    """A DMA engine has begun a copy or a fill. A queue does one at a time."""

    queue: Queue
    transfer: Transfer
    time_ns: int


@dataclass(slots=True)
class CopyEnded(Event):
    queue: Queue
    time_ns: int


@dataclass(slots=True)
class Unrepeatable(Event):
    """In timing mode, the host's speed has decided something: another run may take other cycles."""


@dataclass(slots=True)
class Annotation(Event):
    """A call of roctx. It is published after the kernels before it have got their numbers, and
    before those after it have."""

    process: int
    thread: int
    #: An end has the name of its range.
    name: str
    #: Tells the ranges of a run apart.
    id: int
    #: It is of a range that was pushed on its thread's stack, and not started and stopped.
    nested: bool
    time_ns: int
    #: On the host's monotonic clock.
    stamp_ns: int
    #: The number that the next kernel to be submitted gets.
    next_kernel: int = 0


class RangeBegan(Annotation):
    """roctxRangePush or roctxRangeStart."""


class RangeEnded(Annotation):
    """roctxRangePop or roctxRangeStop, or the end of a process that has left the range open."""


class Marked(Annotation):
    """roctxMark."""


@dataclass(slots=True)
class CheckpointRequested(Event):
    """The program wants a checkpoint before a kernel. Its thread waits until `go_on` is called."""

    next_kernel: int
    go_on: Callable[[], None]


@dataclass(slots=True)
class StatisticsRequested(Event):
    """The program wants gem5's statistics written, then set to zero, or just one of the two."""

    dump: bool
    reset: bool


class MemoryAction(StrEnum):
    ALLOCATED = "allocated"
    FREED = "freed"
    MAPPED = "mapped"
    UNMAPPED = "unmapped"


@dataclass(slots=True)
class MemoryChanged(Event):
    """The driver has done something with a process's memory."""

    process: int
    action: MemoryAction
    address: int
    size: int
    #: What kind of memory it is.
    label: str
    #: The GPU that it is mapped on; for an allocation, the GPU that holds it, if one does.
    gpu: int | None
    time_ns: int


class PagingCause(StrEnum):
    GPU_FAULT = "gpu_fault"
    HOST_FAULT = "host_fault"
    PREFETCH = "prefetch"
    EVICTION = "eviction"


@dataclass(slots=True)
class PagesMoved(Event):
    """In timing mode, the driver has taken on a migration, which may start and end later.

    A place is a GPU's index, or None for the host. After a fault that only maps pages where they
    are, the two are the same.
    """

    process: int
    cause: PagingCause
    address: int
    size: int
    source: int | None
    destination: int | None
    start_ns: int
    end_ns: int


@dataclass(slots=True)
class CodeLoaded(Event):
    """A process is about to load a code object that has a line table, which no GPU gets to see."""

    process: int
    content: bytes


@dataclass(slots=True)
class HostCalls(Event):
    """What a process's threads have called since the last such event, as `protocol.CallRecord`s."""

    process: int
    records: bytes


@dataclass(slots=True)
class HostCallsRead(Event):
    """Published a few times a second. No call that is yet to be published is older than this."""

    time_ns: int


@dataclass(slots=True)
class ProcessEnded(Event):
    """A process has exited, died or begun another program."""

    process: int
    time_ns: int


_Kind = TypeVar("_Kind", bound=Event)


class EventStream:
    """Calls each subscriber with the events of its kind, on the device's thread."""

    def __init__(self) -> None:
        self._subscribers: dict[type, list[Callable[[Any], None]]] = {}

    def subscribe(self, kind: type[_Kind], subscriber: Callable[[_Kind], None]) -> None:
        self._subscribers.setdefault(kind, []).append(subscriber)

    def wants(self, kind: type[Event]) -> bool:
        return kind in self._subscribers

    def publish(self, event: Event) -> None:
        for subscriber in self._subscribers.get(type(event), ()):
            subscriber(event)
