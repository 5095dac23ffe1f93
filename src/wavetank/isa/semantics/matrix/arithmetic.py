"""How the products of one instruction are added to C."""

from collections.abc import Sequence
from typing import NamedTuple

from wavetank.ir.operations import clamp, fma, saturate
from wavetank.ir.types import f32, i32, i64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.semantics.floats import flush, is_finite
from wavetank.isa.semantics.matrix.elements import F32

_LARGEST_F32 = (2 - 2.0**-23) * 2.0**127

Term = tuple[Value, Value]


class Arithmetic(NamedTuple):
    """The rules that differ between GPUs and modes. Rounding is always to nearest even."""

    #: Products are added pairwise in groups of 2 or 4, or with 1 fused into the sum one by one.
    group: int = 1
    flushes_factors: bool = False
    flushes_addend: bool = False
    flushes_result: bool = False
    saturates: bool = False

    def start(self, c: Value) -> Value:
        """The sum before any product."""
        if c.type == i32:
            return constant(0, f32).broadcast(c.lanes)
        return F32.flushed(c.bits) if self.flushes_addend else c

    def add(self, total: Value, terms: Sequence[Term]) -> Value:
        """The sum after one more group."""
        result = fma(*terms[0], total) if len(terms) == 1 else total + _pairwise(terms)
        if not self.saturates:
            return result
        # An infinite operand is no overflow.
        finite = is_finite(total)
        for a, b in terms:
            finite &= is_finite(a) & is_finite(b)
        return select(finite, clamp(result, -_LARGEST_F32, _LARGEST_F32), result)

    def finish(self, total: Value, c: Value) -> Value:
        if c.type == i32:
            products = total.to(i32)
            return saturate(c.to(i64) + products.to(i64), i32) if self.saturates else c + products
        return flush(total) if self.flushes_result else total


def _pairwise(terms: Sequence[Term]) -> Value:
    """A product of 16-bit floats is exact in f32, so fusing the second of a pair loses nothing."""
    if len(terms) > 2:
        return _pairwise(terms[:2]) + _pairwise(terms[2:])
    (a, b), second = terms
    return fma(*second, a * b)
