"""Records of the calls that the program's threads make."""

import functools
import re
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from wavetank.driver.protocol import FIRST_IOCTL, IOCTL_KEY, CallRecord, Phase
from wavetank.results.trace.records import RECORD, Batch, Objects, Rows, What

_CALL_RECORD = np.dtype(CallRecord)
#: A function's name in its symbol, which may be C++'s or have the version of its ABI at the end.
_DECORATION = re.compile(r"^_Z\d+|P18ihipModuleSymbol_t.*|R\d{4}$")
_RUNTIME_EVENTS = {"hsa_init": What.RUNTIME_INITIALIZED, "hsa_shut_down": What.RUNTIME_SHUT_DOWN}


@functools.cache
def _functions() -> Objects:
    symbols = (files("wavetank.driver") / "traced_functions.txt").read_text().splitlines()[1:]
    return np.array([_DECORATION.sub("", symbol) for symbol in symbols], object)


def _matching(pattern: str) -> NDArray[np.bool_]:
    return np.array([bool(re.search(pattern, name)) for name in _functions()])


class HostCalls:
    def __init__(self, ioctl_names: dict[int, str]) -> None:
        self._ioctl_names = ioctl_names
        #: For each process, the entries that have no exit yet.
        self._open: dict[int, Rows] = {}
        self._launches, self._copies = _matching("Launch(?!Host)"), _matching("_async_copy")
        self._runtime_events = {
            _functions().tolist().index(name): what for name, what in _RUNTIME_EVENTS.items()
        }

    def read(self, process: int, content: bytes) -> tuple[Batch, Rows, Rows]:
        """The calls as records; and, as they came, the doorbells and the calls for copies."""
        raw = np.frombuffer(content, _CALL_RECORD)
        phases = raw["phase"]
        calls = raw.take(np.flatnonzero(phases != Phase.DOORBELL))
        entries = calls.take(np.flatnonzero(calls["phase"] == Phase.ENTRY))
        left = calls["call"][calls["phase"] == Phase.EXIT]
        earlier = self._open.get(process, raw[:0])
        self._open[process] = np.concatenate(
            [each[~np.isin(each["call"], left)] for each in (earlier, entries)]
        )
        copies = entries[self._is(self._copies, entries)]
        return self._batch(process, calls), raw[phases == Phase.DOORBELL], copies

    def end(self, process: int, time_ns: int, stamp: int) -> Batch:
        """An exit from each call that the process was in when it ended."""
        exits = self._open.pop(process, np.empty(0, _CALL_RECORD))[::-1].copy()
        exits["subject"], exits["value"] = exits["time"], np.iinfo(np.uint32).max
        exits["time"], exits["stamp"], exits["phase"] = time_ns, stamp, Phase.EXIT
        return self._batch(process, exits)

    def _is(self, functions: NDArray[np.bool_], calls: Rows) -> NDArray[np.bool_]:
        number = calls["function"]
        return functions.take(number, mode="clip") & (number < FIRST_IOCTL)

    def _batch(self, process: int, calls: Rows) -> Batch:
        is_exit, function = calls["phase"] == Phase.EXIT, calls["function"]
        is_ioctl = function >= FIRST_IOCTL
        rows = np.zeros(len(calls), RECORD)
        rows["what"] = np.where(is_ioctl, What.IOCTL_ENTRY, What.CALL_ENTRY) + is_exit
        rows["process"], rows["lane"] = process, calls["depth"]
        for name in ("time", "stamp", "thread", "call"):
            rows[name] = calls[name]
        rows["begin"] = calls["subject"] * is_exit
        rows["address"] = calls["subject"] * ~is_exit
        launches = self._is(self._launches, calls) & (calls["depth"] == 0)
        rows["number"] = np.where(is_exit, calls["value"].astype(np.uint32), launches)
        names = _functions().take(function, mode="clip")
        keys = (function[is_ioctl] & IOCTL_KEY).tolist()
        names[is_ioctl] = [self._ioctl_names.get(key) or f"ioctl_{key:#06x}" for key in keys]
        batches = [Batch(rows, names, np.empty(len(rows), object))]
        for number, what in self._runtime_events.items():
            places = np.flatnonzero((function == number) & is_exit)
            if len(places := places[rows["number"][places] == 0]):
                batches.append(batches[0].take(places))
                batches[-1].rows["what"] = what
        return Batch.joined(batches) if len(batches) > 1 else batches[0]
