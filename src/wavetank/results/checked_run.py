"""Where a run's findings go: to stderr, to `findings.json`, and to tests that are running."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.checks.options import CHECKS_VARIABLE, JOURNAL_VARIABLE, Check
from wavetank.config import GpuConfig
from wavetank.device.events import QueueCreated
from wavetank.driver import linux
from wavetank.driver.simulation import Simulation
from wavetank.messages import say

if TYPE_CHECKING:
    from wavetank.checks.findings import Finding
    from wavetank.device.machine import Machine
    from wavetank.results.folder import ResultsFolder

#: HIP lets streams share four queues, in which their work would be ordered by chance.
_HARDWARE_QUEUES = "32"


class CheckedRun:
    """It imports the checks themselves only once the program has started."""

    def __init__(
        self,
        checks: Check,
        suppressions: Sequence[Path],
        seed: int | None,
        results: ResultsFolder | None,
    ) -> None:
        from wavetank.checks.ledger import Ledger
        from wavetank.checks.suppressions import read_suppressions

        self._checks, self._seed, self._results = checks, seed, results
        self.ledger = Ledger(checks, read_suppressions(suppressions))
        self.ledger.listeners.append(self._announce)
        self._lineages: dict[int, list[int]] = {}
        self._journal = linux.memory_file("wavetank-findings")

    def applied_to(self, simulation: Simulation, gpus: Sequence[GpuConfig]) -> Simulation:
        def build_machine() -> Machine:
            from wavetank.checks.checker import Checker
            from wavetank.checks.machine import CheckedMachine

            checker = Checker(self._checks, self.ledger, self._seed)
            machine = CheckedMachine(gpus, simulation.threads, checker)
            # A leak is found when there is no process left to ask.
            machine.events.subscribe(QueueCreated, self._note_lineage)
            return machine

        variables = {}
        if self._checks:
            variables[CHECKS_VARIABLE] = ",".join(self._checks.names)
            variables[JOURNAL_VARIABLE] = f"/proc/{os.getpid()}/fd/{self._journal}"
        if Check.RACE in self._checks and "GPU_MAX_HW_QUEUES" not in os.environ:
            variables["GPU_MAX_HW_QUEUES"] = _HARDWARE_QUEUES
        return simulation._replace(build_machine=build_machine, check_variables=variables)

    def __enter__(self) -> None:
        self._write()

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> None:
        os.close(self._journal)
        self._write()
        if kind is None and self._checks:
            say(f"checked {', '.join(self._checks.names)}: {self.ledger.summary()}")

    def _note_lineage(self, event: QueueCreated) -> None:
        process = event.queue.process.id
        self._lineages[process] = _lineage(process)

    def _write(self) -> None:
        if self._results and self._checks:
            self._results.write_findings(self.ledger.as_json())

    def _announce(self, finding: Finding, is_new: bool) -> None:
        if is_new:
            say(str(finding))
            self._write()
        lineage = self._lineages.get(finding.process) or _lineage(finding.process)
        line = {"processes": lineage, "text": str(finding), "finding": finding.as_json()}
        os.write(self._journal, json.dumps(line).encode() + b"\n")


def _lineage(process: int) -> list[int]:
    """A process and its ancestors."""
    lineage = [process]
    with contextlib.suppress(OSError):
        while lineage[-1] > 1:
            status = Path(f"/proc/{lineage[-1]}/stat").read_bytes()
            lineage.append(int(status.rpartition(b")")[2].split()[1]))
    return lineage
