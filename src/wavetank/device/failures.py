"""The reasons for which a queue stops, or the whole run."""

from dataclasses import dataclass
from enum import Enum, auto

from wavetank.engine.faults import Fault


class Cause(Enum):
    """What went wrong, in the classes that the hardware tells apart."""

    MEMORY = auto()
    READ_ONLY = auto()
    ILLEGAL_INSTRUCTION = auto()
    TRAP = auto()
    BAD_DIMENSIONS = auto()
    BAD_GROUP_MEMORY = auto()
    BAD_CODE = auto()
    BAD_PACKET = auto()
    BAD_GROUP_SIZE = auto()
    BAD_REGISTERS = auto()
    BAD_VENDOR_PACKET = auto()
    #: The real GPU would have gone on, and wavetank cannot.
    UNSUPPORTED = auto()
    #: A defect in wavetank.
    INTERNAL = auto()


@dataclass(eq=False)
class Failure(Exception):
    """Raised inside a queue, and handed to the front end once the queue has stopped for good."""

    cause: Cause
    #: A few lines for the user, with no final newline.
    report: str
    #: For a memory fault, the address and whether it was written.
    address: int | None = None
    write: bool = False
    #: The wave that faulted, if it was a wave.
    fault: Fault | None = None


@dataclass(eq=False)
class RunEnded(Exception):
    """The run has done what was asked. The front end ends the program, and exits with `status`."""

    status: int = 0
