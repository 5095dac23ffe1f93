"""The arithmetic of the pointwise operators, in Triton's language and in their schemas' names."""

from collections.abc import Callable, Mapping
from typing import Any

import torch

#: An expression, or a function from the arguments and the operands' common type to one.
Formula = str | Callable[[Mapping[str, Any], torch.dtype], str]

_ROOT_HALF = 0.7071067811865476
_GELU_ARGUMENT = "0.7978845608028654 * (self + 0.044715 * self * self * self)"
_LN2 = 0.6931471805599453


def _by_kind(floating: str, integer: str, boolean: str | None = None) -> Formula:
    def choose(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
        if dtype is torch.bool and boolean:
            return boolean
        return floating if dtype.is_floating_point else integer

    return choose


def _divide(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
    match arguments.get("rounding_mode"):
        case "floor":
            return "floor_quotient(self, other)"
        case "trunc":
            return "math.trunc(self / other)" if dtype.is_floating_point else "self // other"
    return "self / other"


def _power(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
    exponent = arguments["exponent"]
    if not dtype.is_floating_point:
        return "integer_power(self, exponent)"
    quick = {2: "self * self", 3: "self * self * self", 0.5: "math.sqrt(self)", -1: "1 / self"}
    general = "math.pow(self, exponent)"
    return general if isinstance(exponent, torch.Tensor) else quick.get(exponent, general)


def _clamp(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
    raised = "self" if arguments.get("min") is None else "maximum(self, min)"
    return raised if arguments.get("max") is None else f"minimum({raised}, max)"


def _gelu(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
    if arguments["approximate"] == "tanh":
        return f"0.5 * self * (1 + math.tanh({_GELU_ARGUMENT}))"
    return f"0.5 * self * (1 + math.erf(self * {_ROOT_HALF}))"


def _gelu_backward(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
    if arguments["approximate"] == "tanh":
        slope = "0.7978845608028654 * (1 + 0.134145 * self * self)"
        tanh = f"math.tanh({_GELU_ARGUMENT})"
        return f"grad_output * 0.5 * (1 + {tanh}) * (1 + self * (1 - {tanh}) * {slope})"
    density = "0.3989422804014327 * math.exp(-0.5 * self * self)"
    return f"grad_output * (0.5 * (1 + math.erf(self * {_ROOT_HALF})) + self * {density})"


def _round(arguments: Mapping[str, Any], dtype: torch.dtype) -> str:
    decimals = arguments.get("decimals", 0)
    if not dtype.is_floating_point:
        return "self"
    if decimals < 0:
        return f"math.rint(self / 1e{-decimals}) * 1e{-decimals}"
    return f"math.rint(self * 1e{decimals}) / 1e{decimals}"


_SAME_NAME = """
    acos acosh asin asinh atan atanh cos cosh erf erfc erfinv exp exp2 expm1 lgamma log log10 log1p
    log2 rsqrt sin sinh sqrt tan tanh
"""
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_BITS = "self.dtype.primitive_bitwidth"

FORMULAS: dict[str, Formula] = {
    **{name: f"math.{name}(self)" for name in _SAME_NAME.split()},
    **{name: _by_kind(f"math.{name}(self)", "self") for name in ("ceil", "floor", "trunc")},
    **{name: f"self {sign} other" for name, sign in _COMPARISONS.items()},
    "add": "self + alpha * other",
    "sub": "self - alpha * other",
    "rsub": "other - alpha * self",
    "mul": "self * other",
    "div": _divide,
    "floor_divide": "floor_quotient(self, other)",
    "remainder": "modulo(self, other)",
    "fmod": _by_kind("math.fmod(self, other)", "self % other"),
    "pow": _power,
    "neg": _by_kind("self * -1", "-self"),
    "abs": "tl.abs(self)",
    "sign": "(self > 0).to(tl.int8) - (self < 0).to(tl.int8)",
    "sgn": "(self > 0).to(tl.int8) - (self < 0).to(tl.int8)",
    "reciprocal": "1 / self",
    "round": _round,
    "frac": "self - math.trunc(self)",
    "addcmul": "self + value * tensor1 * tensor2",
    "addcdiv": "self + value * tensor1 / tensor2",
    "lerp": (
        "tl.where(tl.abs(weight) < 0.5, self + weight * (end - self), "
        "end - (end - self) * (1 - weight))"
    ),
    "atan2": "math.atan2(self, other)",
    "hypot": "math.hypot(self, other)",
    "copysign": "math.copysign(self, other)",
    "nextafter": "math.nextafter(self, other)",
    "logaddexp": "log_add_exp(self, other)",
    "logaddexp2": f"log_add_exp(self * {_LN2}, other * {_LN2}) / {_LN2}",
    "xlogy": "tl.where((self == 0) & (other == other), 0, self * math.log(other))",
    "i0": "math.cyl_bessel_i0(self)",
    "special_i1": "math.cyl_bessel_i1(self)",
    "special_bessel_j0": "math.j0(self)",
    "special_bessel_j1": "math.j1(self)",
    "special_bessel_y0": "math.y0(self)",
    "special_bessel_y1": "math.y1(self)",
    "special_erfcx": "math.erfcx(self)",
    "gcd": "common_divisor(self, other)",
    "maximum": "maximum(self, other)",
    "minimum": "minimum(self, other)",
    "fmax": "tl.where((self > other) | (other != other), self, other)",
    "fmin": "tl.where((self < other) | (other != other), self, other)",
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": _clamp,
    "where": "tl.where(condition, self, other)",
    "masked_fill": "tl.where(mask, value, self)",
    "isnan": "self != self",
    "isinf": _by_kind("math.isinf(self)", "self != self"),
    "signbit": _by_kind("math.signbit(self)", "self < 0"),
    "logical_not": "self == 0",
    "logical_and": "(self != 0) & (other != 0)",
    "logical_or": "(self != 0) | (other != 0)",
    "logical_xor": "(self != 0) ^ (other != 0)",
    "bitwise_not": _by_kind("~self", "~self", "self == 0"),
    "bitwise_and": "self & other",
    "bitwise_or": "self | other",
    "bitwise_xor": "self ^ other",
    "bitwise_left_shift": f"tl.where((other < 0) | (other >= {_BITS}), 0, self << other)",
    "bitwise_right_shift": (
        f"tl.where((other < 0) | (other >= {_BITS}), -(self < 0).to(self.dtype), self >> other)"
    ),
    "relu": "tl.where(self < 0, 0, self)",
    "threshold": "tl.where(self <= threshold, value, self)",
    "threshold_backward": "tl.where(self <= threshold, 0, grad_output)",
    "leaky_relu": "tl.where(self > 0, self, self * negative_slope)",
    "leaky_relu_backward": "tl.where(self > 0, grad_output, grad_output * negative_slope)",
    "hardtanh": "minimum(maximum(self, min_val), max_val)",
    "hardtanh_backward": "tl.where((self <= min_val) | (self >= max_val), 0, grad_output)",
    "softshrink_backward": "tl.where(tl.abs(self) <= lambd, 0, grad_output)",
    "hardshrink_backward": "tl.where(tl.abs(self) <= lambd, 0, grad_out)",
    "sigmoid": "sigmoid(self)",
    "sigmoid_backward": "grad_output * (1 - output) * output",
    "tanh_backward": "grad_output * (1 - output * output)",
    "silu": "self * sigmoid(self)",
    "silu_backward": "grad_output * sigmoid(self) * (1 + self * (1 - sigmoid(self)))",
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
    "native_dropout_backward": "tl.where(mask, grad_output * scale, 0)",
}

#: Operands that select, and take no part in the promotion of types.
CONDITIONS = ("condition", "mask")
