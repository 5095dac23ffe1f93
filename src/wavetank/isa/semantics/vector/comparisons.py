"""Vector comparisons. Each has a twin, v_cmpx, that also sets EXEC."""

import operator
from collections.abc import Callable
from functools import partial

from wavetank.ir.types import Type, boolean, u32
from wavetank.ir.values import Value, constant, select
from wavetank.isa.semantics.floats import exponent_field, is_finite, is_nan, is_signalling
from wavetank.isa.semantics.generic import T
from wavetank.isa.semantics.vector.binding import valu
from wavetank.isa.semantics.vector.operation import Denormals

Test = Callable[[Value, Value], Value]

_SHARED: dict[str, Test] = {
    "f": lambda a, b: constant(0, boolean),
    **{name: getattr(operator, name) for name in ("lt", "eq", "le", "gt", "ge")},
}
_ORDERED = _SHARED | {
    "lg": lambda a, b: (a < b) | (a > b),
    "o": lambda a, b: ~is_nan(a) & ~is_nan(b),
}
_INTEGER = _SHARED | {"ne": lambda a, b: a != b, "t": lambda a, b: constant(1, boolean)}
_OPPOSITES = {"f": "tru", "o": "u"}


def _define(name: str, test: Test, over: str, second: Type = T) -> None:
    denormals = Denormals.BY_MODE if second == T else Denormals.ACCEPTED
    for prefix, sets_exec in (("v_cmp", False), ("v_cmpx", True)):
        declare = partial(valu, T, second, result=boolean, over=over, denormals=denormals)
        declare(names=f"{prefix}_{name}", sets_exec=sets_exec)(test)


def _opposite(test: Test, a: Value, b: Value) -> Value:
    return ~test(a, b)


def _is_in_class(x: Value, classes: Value) -> Value:
    """Bits 0 and 1 are the NaNs. Then come infinity, normal, denormal and zero, out and back."""
    magnitude = abs(x).bits
    size = sum(
        (test.to(u32) for test in (exponent_field(x) != 0, ~is_finite(x))), (magnitude != 0).to(u32)
    )
    number = select(x.signed < 0, 5 - size, 6 + size)
    return classes.bit(select(is_nan(x), (~is_signalling(x)).to(u32), number))


for _name, _test in _INTEGER.items():
    _define(_name, _test, "i16 u16 i32 u32 i64 u64")
for _name, _test in _ORDERED.items():
    _define(_name, _test, "f16 f32 f64")
    _define(_OPPOSITES.get(_name, f"n{_name}"), partial(_opposite, _test), "f16 f32 f64")
_define("class", _is_in_class, "f16 f32 f64", u32)
