"""Finds a program's hot code, and puts traces in place of its handlers.

The record where a block begins, or where a branch leads, counts the waves that come by. Its own
handler waits in `step`. After a few the cache is asked for traces, and after many the translator.
"""

from __future__ import annotations

import ctypes
import os
from enum import StrEnum
from functools import partial
from threading import RLock

from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE
from wavetank.engine.native import load_code
from wavetank.engine.routines.control import counting_routine, undecoded_routine
from wavetank.engine.state import Record
from wavetank.engine.translator.jobs import Job, Traces
from wavetank.errors import UsageError

_VARIABLE = "WAVETANK_TRANSLATE"
_WARM, _HOT = 256, 10_000
#: A lone instruction gains nothing.
_SHORTEST_TRACE = 2


class Translation(StrEnum):
    HOT = "hot"
    NEVER = "never"
    #: All code, before it runs.
    ALWAYS = "always"

    @classmethod
    def chosen(cls) -> Translation:
        name = os.environ.get(_VARIABLE) or cls.NEVER
        if name not in tuple(cls):
            raise UsageError(f"{_VARIABLE} is {name!r}, and must be one of {', '.join(cls)}")
        return cls(name)


class Heat:
    """Call it with the program's `lock` held."""

    def __init__(
        self, when: Translation, target: str, first_accumulator: int, lock: RLock, memory: object
    ) -> None:
        # Traces may arrive when the program has gone, and its records must still be there.
        self._when, self._lock, self._memory = when, lock, memory
        self._target, self._first_accumulator = target, first_accumulator
        #: By record. A job stays until its code changes.
        self._jobs: dict[int, Job] = {}
        self._warm: set[int] = set()

    def watch(self, address: int, code: bytes, mode: int) -> None:
        """`code` goes from a decoded record to the end of its block."""
        if address in self._jobs:
            return
        is_forced = self._when is Translation.ALWAYS
        shortest = 1 if is_forced else _SHORTEST_TRACE
        job = self._jobs[address] = Job(code, self._target, mode, self._first_accumulator, shortest)
        record = Record.from_address(address)
        if is_forced:
            cached = job.cached()
            self._install(address, job, job.translate() if cached is None else cached)
        elif not record.step:
            record.step, _countdown(address).value = record.handler, _WARM
            record.handler = counting_routine() - undecoded_routine()

    def forget(self, address: int) -> None:
        self._jobs.pop(address, None)
        self._warm.discard(address)

    def take_note(self, address: int) -> None:
        """A record's count has run out, on one thread or on several at once."""
        record, job = Record.from_address(address), self._jobs.get(address)
        is_counting = record.handler == counting_routine() - undecoded_routine()
        if job is None or not is_counting or _countdown(address).value > 0:
            return
        if address in self._warm:
            from wavetank.engine.translator.background import background

            record.handler = record.step
            background().submit(job, partial(self._install, address, job))
        elif (traces := job.cached()) is not None:
            record.handler = record.step
            self._install(address, job, traces)
        else:
            self._warm.add(address)
            _countdown(address).value = _HOT

    def _install(self, address: int, job: Job, traces: Traces) -> None:
        with self._lock:
            for offset, code in traces if self._jobs.get(address) is job else ():
                record = Record.from_address(address + offset * RECORD_BYTES_PER_CODE_BYTE)
                record.step = record.step or record.handler
                record.handler = load_code(code) - undecoded_routine()


def _countdown(record: int) -> ctypes.c_int32:
    return ctypes.c_int32.from_address(record + Record.note.offset)
