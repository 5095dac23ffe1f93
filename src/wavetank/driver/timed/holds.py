"""The ways in which a thread of the program waits for simulated time to pass."""

import ctypes
import time
from dataclasses import dataclass, field

from wavetank.device.signals import CONDITIONS
from wavetank.driver.calls import Call, Refusal
from wavetank.driver.protocol import SignalWait
from wavetank.driver.session import Session


@dataclass(eq=False)
class Hold:
    """Time does not pass a hold's deadline until its thread has gone on."""

    session: Session
    deadline_ns: int | None
    #: In real time.
    began: float = field(default_factory=time.monotonic, kw_only=True)

    def is_due(self, now_ns: int) -> bool:
        return self.deadline_ns is not None and self.deadline_ns <= now_ns


@dataclass(eq=False)
class Alarm(Hold):
    """A sleep or a time-out. The thread waits by itself, for at least `seconds` of real time."""

    key: int
    seconds: float


@dataclass(eq=False)
class Blocked(Hold):
    """A thread that waits for the answer to its call."""

    call: Call


@dataclass(eq=False)
class Submitting(Blocked):
    """A thread that spends the time of ringing a doorbell."""


@dataclass(eq=False)
class Polling(Blocked):
    """A thread that spins on we know not what, and so has a look whenever anything changes."""

    #: Something has changed since it last looked.
    stale: bool = False

    def is_due(self, now_ns: int) -> bool:
        return self.stale or super().is_due(now_ns)


@dataclass(eq=False)
class Waiting(Blocked):
    """A thread that waits for a signal. The answer is the signal's value."""

    wanted: SignalWait

    def is_due(self, now_ns: int) -> bool:
        return self.look() or super().is_due(now_ns)

    def look(self) -> bool:
        """Put the signal's value into the answer, and say whether it is the one awaited."""
        wanted = self.wanted
        try:
            content = self.session.host.read(wanted.address, ctypes.sizeof(ctypes.c_int64))
        except Refusal:  # The process is dying.
            return False
        value = self.call.reply.value = ctypes.c_int64.from_buffer(content).value
        return bool(CONDITIONS[wanted.condition](value, wanted.operand))
