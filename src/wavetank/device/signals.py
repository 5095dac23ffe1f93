"""HSA signals, as the command processor reads and raises them."""

import operator
import struct
from ctypes import sizeof

from wavetank.device.aql_packets import AmdSignal
from wavetank.device.process import Process
from wavetank.device.words import read_word, write_word

#: hsa_signal_condition_t
CONDITIONS = {0: operator.eq, 1: operator.ne, 2: operator.lt, 3: operator.ge}
#: `start_ts` and `end_ts`.
_TIMES = struct.Struct("<2Q")
_VALUE, _START = AmdSignal.value.offset, AmdSignal.start_ts.offset


def load(process: Process, signal: int) -> int:
    return read_word(process.space, signal + _VALUE, signed=True)


def stamp(process: Process, signal: int, start: int, end: int) -> None:
    process.space.write(signal + _START, _TIMES.pack(start, end))


def decrement(process: Process, signal: int) -> None:
    # Once the value has changed, the host may destroy the signal.
    before = _read(process, signal)
    process.space.atomic_add(signal + _VALUE, 8, -1)
    _wake(process, before)


def store(process: Process, signal: int, value: int) -> None:
    before = _read(process, signal)
    write_word(process.space, signal + _VALUE, value)
    _wake(process, before)


def _read(process: Process, signal: int) -> AmdSignal:
    return AmdSignal.from_buffer_copy(process.space.read(signal, sizeof(AmdSignal)))


def _wake(process: Process, signal: AmdSignal) -> None:
    """A signal with no mailbox is one that the host polls."""
    if signal.event_mailbox_ptr:
        write_word(process.space, signal.event_mailbox_ptr, signal.event_id)
        process.listener.interrupt(signal.event_id)
