"""Keeps a run's findings, each once."""

import json
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from wavetank.checks.findings import FORMAT_VERSION, Finding
from wavetank.checks.options import Check
from wavetank.checks.suppressions import Suppression
from wavetank.plurals import counted


class Ledger:
    def __init__(self, checks: Check, suppressions: Sequence[Suppression] = ()) -> None:
        self._checks, self._suppressions = checks, suppressions
        self._findings: dict[Hashable, Finding] = {}
        self._suppressed: Counter[Suppression] = Counter()
        #: Each hears of every finding that is not suppressed, and whether it is the first such.
        self.listeners: list[Callable[[Finding, bool], None]] = []

    @property
    def findings(self) -> list[Finding]:
        return list(self._findings.values())

    def add(self, finding: Finding) -> None:
        for suppression in self._suppressions:
            if suppression.matches(finding):
                self._suppressed[suppression] += finding.count
                return
        if first := self._findings.get(finding.identity):
            first.count += finding.count
        else:
            self._findings[finding.identity] = replace(finding)
        for listener in self.listeners:
            listener(finding, first is None)

    def summary(self) -> str:
        counts = Counter(finding.check for finding in self._findings.values())
        total = counts.total()
        text = counted(total, "finding") if total else "no findings"
        if counts:
            text += f" ({', '.join(f'{check}: {count}' for check, count in counts.items())})"
        if self._suppressed:
            text += f", and {self._suppressed.total():,} suppressed"
        return text

    def as_json(self) -> str:
        document = {
            "format_version": FORMAT_VERSION,
            "checks": self._checks.names,
            "findings": [finding.as_json() for finding in self._findings.values()],
            "suppressed": {str(it): count for it, count in self._suppressed.items()},
        }
        return json.dumps(document, indent=2) + "\n"
