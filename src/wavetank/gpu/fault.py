"""The exception for a kernel that faults."""

from wavetank.engine.faults import Fault


class GpuFault(Exception):
    """A wave could not go on. The message is the report that `wavetank run` would print."""

    def __init__(self, report: str, fault: Fault) -> None:
        super().__init__(report, fault)
        self.fault = fault

    def __str__(self) -> str:
        return str(self.args[0])
