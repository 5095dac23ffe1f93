"""The exceptions for a kernel that faults or hangs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wavetank.engine.faults import Fault

if TYPE_CHECKING:
    from wavetank.checks.findings import Finding


class GpuFault(Exception):
    """A wave could not go on. The message is the report that `wavetank run` would print."""

    def __init__(self, report: str, fault: Fault) -> None:
        super().__init__(report, fault)
        self.fault = fault

    def __str__(self) -> str:
        return str(self.args[0])


class GpuHang(Exception):
    """No wave could make progress, or the time was up. The message says where the waves were."""

    def __init__(self, finding: Finding) -> None:
        super().__init__(finding)
        self.finding = finding
