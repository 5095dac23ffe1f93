"""Values that remember being registers plus something uniform, as most addresses are.

Whether lanes are consecutive or uniform is then asked of the registers, once for all accesses that
use them, and the rest of the address is scalar work.
"""

from wavetank.ir.operations import join
from wavetank.ir.types import Type, u32, u64
from wavetank.ir.values import Operand, Value, constant, value_of


class Uniform(Value):
    """A scalar in every lane."""

    __slots__ = ("scalar",)

    def __init__(self, scalar: Value, lanes: int) -> None:
        super().__init__(scalar.type, lanes, scalar.broadcast(lanes).name)
        self.scalar = scalar


class Displaced(Value):
    """A u32 register or a u64 of two halves, plus a scalar of that type."""

    __slots__ = ("displacement", "high", "low")

    def __init__(
        self, value: Value, low: Value, high: Value | None, displacement: Value | None = None
    ) -> None:
        super().__init__(value.type, value.lanes, value.name)
        self.low, self.high, self.displacement = low, high, displacement

    def __add__(self, other: Operand) -> Value:
        total = super().__add__(other)
        term = other.scalar if isinstance(other, Uniform) else value_of(other, self.type)
        if term.lanes or term.type != self.type:
            return total
        if self.displacement is not None:
            term += self.displacement
        return Displaced(total, self.low, self.high, term)

    def to(self, type: Type) -> Value:
        value = super().to(type)
        if (self.type, type) == (u32, u64) and self.displacement is None:
            return Displaced(value, self.low, None)
        return value

    def first_lane(self) -> Value:
        return self._assembled(self.low[0], None if self.high is None else self.high[0])

    def again(self) -> Value:
        """The same, computed here. Then code that does not come here need not compute it."""
        return self._assembled(self.low, self.high)

    def _assembled(self, low: Value, high: Value | None) -> Value:
        whole = low.to(self.type) if high is None else join(low, high)
        return whole + (constant(0, self.type) if self.displacement is None else self.displacement)
