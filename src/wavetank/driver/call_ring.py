"""The shared memory in which a traced process leaves a record of each call."""

import ctypes
import mmap
import os

from wavetank.driver.protocol import CALL_RING_RECORDS, CallRecord, CallRingHead

_RECORD = ctypes.sizeof(CallRecord)
_FIRST = ctypes.sizeof(CallRingHead)


class CallRing:
    """A record counts only once it is whole, so a process may die at any moment."""

    def __init__(self, descriptor: int) -> None:
        os.ftruncate(descriptor, _FIRST + CALL_RING_RECORDS * _RECORD)
        self._memory = mmap.mmap(descriptor, 0)
        self._head = CallRingHead.from_buffer(self._memory)

    def take(self) -> bytes:
        head = self._head
        first, count = head.read % CALL_RING_RECORDS, head.written - head.read
        wrapped = max(first + count - CALL_RING_RECORDS, 0)
        records = self._records(first, count - wrapped) + self._records(0, wrapped)
        head.read += count
        return records

    def _records(self, first: int, count: int) -> bytes:
        return self._memory[_FIRST + first * _RECORD : _FIRST + (first + count) * _RECORD]
