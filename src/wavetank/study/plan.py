"""What the user wants of a run beyond its mode. It is checked before the program starts."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.errors import UsageError
from wavetank.study.selection import Selection

if TYPE_CHECKING:
    from wavetank.study.checkpoint.file import Checkpoint


@dataclass(frozen=True)
class Saving:
    """Where and when a checkpoint is made."""

    folder: Path
    #: None for where the program asks.
    at_kernel: int | None = None
    overwrite: bool = False
    #: As in gem5: the run ends at the checkpoint, which is at the start if the program never asks.
    ends_run: bool = False


@dataclass(frozen=True)
class Plan:
    selection: Selection = field(default_factory=Selection)
    saving: Saving | None = None
    restoring: Checkpoint | None = None

    def __post_init__(self) -> None:
        if self.saving and self.restoring:
            raise UsageError("a run can make a checkpoint or restore one, and not both")
        number = self.saving.at_kernel if self.saving else None
        if self.restoring:
            number = self.restoring.index.number
        if number is not None:
            self.selection.check_start(number)

    @property
    def is_plain(self) -> bool:
        return self == Plan()
