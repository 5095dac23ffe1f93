"""The user's choice of the kernels that are timed."""

import re
from dataclasses import dataclass

from wavetank.errors import UsageError


@dataclass(frozen=True)
class Selection:
    """A kernel is timed if it meets all the conditions."""

    skip_until: int | None = None
    exit_after: int | None = None
    #: Searched for in a kernel's name, demangled or not.
    kernel_regex: str | None = None
    #: Matched against the whole name of a range that the program has marked.
    region: str | None = None
    sample: bool = False

    def __post_init__(self) -> None:
        for option, pattern in (("--kernel-regex", self.kernel_regex), ("--region", self.region)):
            try:
                re.compile(pattern or "")
            except (re.error, OverflowError, RecursionError) as error:
                raise UsageError(f"{option} cannot be {pattern!r}: {error}") from None
        if min(self.skip_until or 0, self.exit_after or 0) < 0:
            raise UsageError("kernels are numbered from 0")
        if self.exit_after is not None and self.exit_after < (self.skip_until or 0):
            raise UsageError(
                f"--exit-after-gpu-kernel {self.exit_after} would end the run before "
                f"--skip-until-gpu-kernel {self.skip_until} begins to time it"
            )

    def spans(self, number: int) -> bool:
        """Whether a kernel lies between the first and the last that may be timed."""
        return (self.skip_until or 0) <= number and (
            self.exit_after is None or number <= self.exit_after
        )

    def check_start(self, first: int) -> None:
        """Raise if it would end a run before a checkpoint at this kernel."""
        if self.exit_after is not None and self.exit_after < first:
            raise UsageError(
                f"--exit-after-gpu-kernel {self.exit_after} would end the run before the "
                f"checkpoint, which is at kernel {first}"
            )

    @property
    def options(self) -> list[str]:
        """As the command line has them."""
        values = {
            "--skip-until-gpu-kernel": self.skip_until,
            "--exit-after-gpu-kernel": self.exit_after,
            "--kernel-regex": self.kernel_regex,
            "--region": self.region,
        }
        given = [f"{option}={value}" for option, value in values.items() if value is not None]
        return [*given, "--sample"] if self.sample else given

    @property
    def implies_timing(self) -> bool:
        conditions = self.skip_until, self.kernel_regex, self.region
        return self.sample or any(condition is not None for condition in conditions)
