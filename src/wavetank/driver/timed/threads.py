"""Finds out whether the program's threads are all asleep, and which are not worth waiting for."""

import contextlib
import functools
import os
import time
from collections.abc import Collection, Iterator

#: The processor time that threads may use up before the GPUs go on without them. It is halved
#: each time, since a program that spins on memory once will do so again.
_FIRST_PATIENCE_NS = 500_000_000
_LEAST_PATIENCE_NS = 20_000_000
#: In /proc: running or about to, and in the midst of a page fault or a read from disk.
_AWAKE = (b"R", b"D")
_SCHEDULER_CLOCK = 2


class Threads:
    """The threads of the processes that use the GPUs."""

    def __init__(self) -> None:
        #: Threads that have outlasted our patience, and have not been seen asleep since.
        self.ignored: set[str] = set()
        self._patience_ns = _FIRST_PATIENCE_NS
        self._restless_since_ns: int | None = None
        self._asleep_at_ns: int | None = None

    def stir(self) -> None:
        """A thread may have been woken, and has perhaps not yet run."""
        self._asleep_at_ns = None

    def are_asleep(self, pids: Collection[int]) -> bool:
        used = processor_time(pids)
        if used == self._asleep_at_ns:
            return True
        awake = set(_awake_threads(pids))
        self.ignored &= awake
        # During the look at them one by one, a thread may wake another and fall asleep itself.
        asleep = awake == self.ignored and (bool(awake) or processor_time(pids) == used)
        self._asleep_at_ns = used if asleep and not awake else None
        return asleep

    def note_rest(self) -> None:
        """They are asleep, and not merely waiting for an answer that they will get at once."""
        self._restless_since_ns = None

    def have_overstayed(self, pids: Collection[int]) -> bool:
        """Says so once, when they have gone without rest for longer than our patience."""
        used = processor_time(pids)
        self._restless_since_ns = self._restless_since_ns or used
        if overstayed := used - self._restless_since_ns >= self._patience_ns:
            self._restless_since_ns = None
        return overstayed

    def ignore_awake(self, pids: Collection[int]) -> None:
        self.ignored = set(_awake_threads(pids))
        self._patience_ns = max(self._patience_ns // 2, _LEAST_PATIENCE_NS)


def processor_time(pids: Collection[int]) -> int:
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError):  # It has ended.
            total += time.clock_gettime_ns(~pid << 3 | _SCHEDULER_CLOCK)  # clock_getcpuclockid
    return total


def _awake_threads(pids: Collection[int]) -> Iterator[str]:
    for pid in pids:
        with contextlib.suppress(OSError):
            threads = os.listdir(f"/proc/{pid}/task")
            yield from (thread for thread in threads if _state(pid, thread) in _AWAKE)


def _state(pid: int, thread: str) -> bytes | None:
    try:
        return os.pread(_stat_file(pid, thread), 64, 0).rpartition(b") ")[2][:1]
    except OSError:
        _stat_file.cache_clear()  # The thread has ended, and another may get its id.
        return None


@functools.lru_cache(maxsize=256)
def _stat_file(pid: int, thread: str) -> "_Descriptor":
    return _Descriptor(os.open(f"/proc/{pid}/task/{thread}/stat", os.O_RDONLY))


class _Descriptor(int):
    """It is closed when it is dropped."""

    def __del__(self) -> None:
        os.close(self)
