"""What a vector opcode says about itself, apart from its encodings and modifiers."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypedDict

from wavetank.ir.types import Type
from wavetank.ir.values import Value
from wavetank.isa.mode import Rounding

#: A result and each lane's bit for VCC or a scalar pair.
WithFlag = tuple[Value, Value]


class Denormals(Enum):
    BY_MODE = auto()
    FLUSHED = auto()
    #: Sources are taken as they are. Results follow the mode.
    ACCEPTED = auto()


class Shape(Enum):
    """How an operation's sources lie in the instruction's registers."""

    PLAIN = auto()
    #: It is done twice: for the low and the high element of each register or pair.
    PACKED = auto()
    #: Each f32 source may be given as either half of a register.
    MIXED = auto()
    #: Both halves of the first register, both of the second, and then the third.
    HALVES = auto()


class Traits(TypedDict, total=False):
    """The optional fields of an `Operation`."""

    shape: Shape
    flag: bool
    sets_exec: bool
    accumulates: bool
    literal: int
    half: int
    saturates: bool
    ignores_clamp: bool
    denormals: Denormals
    rounding: Rounding
    pole: int
    bulky: bool


@dataclass(frozen=True, eq=False)
class Operation:
    """A boolean source or result is a lane's bit of VCC, or of a scalar pair.

    The function may also take the keyword arguments `mode` (a `FloatMode`), `target` and `lane`.
    """

    function: Callable[..., Value | WithFlag]
    sources: tuple[Type, ...]
    result: Type
    shape: Shape = Shape.PLAIN
    #: The function returns a flag too.
    flag: bool = False
    sets_exec: bool = False
    #: The last source is the destination.
    accumulates: bool = False
    #: Which source is the literal that always follows.
    literal: int | None = None
    #: The half of the destination for a 16-bit result, if the other is always kept.
    half: int | None = None
    #: The clamp bit saturates the integer result. The function must work on wider types too.
    saturates: bool = False
    ignores_clamp: bool = False
    denormals: Denormals = Denormals.BY_MODE
    #: How it rounds, whatever the mode is.
    rounding: Rounding | None = None
    #: The source in which a zero gives a true infinity, as opposed to an overflow.
    pole: int | None = None
    #: Its code is long, and better compiled once than made quicker for a full EXEC mask.
    bulky: bool = False

    def takes(self, keyword: str) -> bool:
        code = getattr(self.function, "__code__", None)
        if code is None:
            return False
        return keyword in code.co_varnames[code.co_argcount :][: code.co_kwonlyargcount]
