"""The checks of a `Gpu`, whose allocations are its mappings."""

import os
from collections.abc import Iterable

from wavetank.checks.allocations import Allocation, Call, Kind
from wavetank.checks.checker import Checker
from wavetank.checks.findings import Finding
from wavetank.checks.ledger import Ledger
from wavetank.checks.machine import CheckedMachine
from wavetank.checks.options import parse_checks
from wavetank.checks.python_callers import python_callers
from wavetank.checks.suppressions import read_suppressions
from wavetank.config import GpuConfig
from wavetank.gpu.memory import Memory
from wavetank.messages import say

_NOT_ARRAYS = ("code object", "kernel arguments", "queue")


class GpuChecks:
    def __init__(
        self,
        names: str | Iterable[str],
        suppressions: Iterable[str | os.PathLike[str]],
        seed: int | None,
        memory: Memory,
    ) -> None:
        checks = parse_checks(names or [])
        self.ledger = Ledger(checks, read_suppressions(suppressions))
        self.ledger.listeners.append(_announce)
        self._checker = Checker(checks, self.ledger, seed)
        self._subject = self._checker.subject(os.getpid())
        self._subject.order.is_serial = True
        memory.observer = self._note

    def machine(self, config: GpuConfig, threads: int | None) -> CheckedMachine:
        return CheckedMachine([config], threads, self._checker)

    def _note(self, address: int, size: int, label: str | None) -> None:
        allocations = self._subject.allocations
        if label is not None and label not in _NOT_ARRAYS:
            function = "Gpu.allocate" if label == "device memory" else f"Gpu.launch, as {label},"
            origin = Call(function, python_callers(), are_lines=True)
            allocations.add(Allocation(address, size, Kind.ARRAY, origin))
        elif label is None and (allocation := allocations.holding(address)):
            # The next launch borrows the same addresses, and a buffer's are never used again.
            if size:
                allocations.free(address, Call("the garbage collector"), released=True)
            else:
                allocations.remove(allocation)


def _announce(finding: Finding, is_new: bool) -> None:
    if is_new:
        say(str(finding))
