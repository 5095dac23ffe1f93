"""What the engine says about a wave that cannot go on."""

from dataclasses import dataclass

from wavetank.isa.stops import FaultKind

__all__ = ["Fault", "FaultKind"]


@dataclass(frozen=True)
class Fault:
    """The first thing that went wrong in a launch, which ends it."""

    kind: FaultKind
    group: tuple[int, int, int]
    #: The wave's place in its work-group.
    wave: int
    #: None when the whole wave is at fault, as in a scalar load.
    lane: int | None
    pc: int
    #: Disassembly, or empty when no instruction could be read.
    instruction: str
    address: int | None = None
    write: bool = False
    detail: str = ""
    trap_id: int | None = None
