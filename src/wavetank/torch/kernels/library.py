# mypy: ignore-errors
"""What the text of a kernel can refer to. These functions are Triton's language, not Python."""

import triton
import triton.language as tl
from triton.language.extra.hip import libdevice as math

__all__ = ["math", "tl"]


@triton.jit
def maximum(a, b):
    """A NaN wins, as in PyTorch."""
    return tl.where((a > b) | (a != a), a, b)


@triton.jit
def minimum(a, b):
    return tl.where((a < b) | (a != a), a, b)


@triton.jit
def add(a, b):
    return a + b


@triton.jit
def multiply(a, b):
    return a * b


@triton.jit
def log_add_exp(a, b):
    larger = maximum(a, b)
    return tl.where(math.isinf(larger) != 0, larger, larger + math.log1p(math.exp(-tl.abs(a - b))))


@triton.jit
def less(a, b):
    """The order of sorting, in which NaN comes last."""
    return (a < b) | ((a == a) & (b != b))


@triton.jit
def first_largest(a, a_index, b, b_index):
    keep = less(b, a) | (~less(a, b) & (a_index < b_index))
    return tl.where(keep, a, b), tl.where(keep, a_index, b_index)


@triton.jit
def first_smallest(a, a_index, b, b_index):
    tie = (a == b) | ((a != a) & (b != b))
    keep = tl.where(tie, a_index < b_index, (a < b) | (a != a))
    return tl.where(keep, a, b), tl.where(keep, a_index, b_index)


@triton.jit
def sigmoid(a):
    return 1 / (1 + math.exp(-a))


@triton.jit
def modulo(a, b):
    """The remainder with the divisor's sign."""
    rest = math.fmod(a, b) if a.dtype.is_floating() else a % b
    return tl.where((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


@triton.jit
def floor_quotient(a, b):
    if a.dtype.is_floating():
        exact = (a - modulo(a, b)) / b
        return tl.where((b == 0) | (math.isinf(b) != 0), math.floor(a / b), math.rint(exact))
    else:  # noqa: RET505 - Triton picks one branch as it compiles.
        return a // b - ((a % b != 0) & ((a < 0) != (b < 0))).to(a.dtype)


@triton.jit
def integer_power(base, exponent):
    base, exponent = tl.broadcast(base, exponent)
    result = tl.full(base.shape, 1, base.dtype)
    square = base
    rest = tl.where(exponent < 0, exponent & 1, exponent)
    for _ in range(exponent.dtype.primitive_bitwidth):
        result = tl.where((rest & 1) != 0, result * square, result)
        square *= square
        rest >>= 1
    return tl.where((exponent < 0) & (base != 1) & (base + 1 != 0), 0, result)


@triton.jit
def common_divisor(a, b):
    a, b = tl.broadcast(tl.abs(a), tl.abs(b))
    while tl.max(b) != 0:
        a, b = tl.where(b != 0, b, a), tl.where(b != 0, a % tl.where(b != 0, b, 1), b)
    return a


@triton.jit
def random_bits(seed, index):
    """64 of them."""
    low, high, _, _ = tl.randint4x(seed, index)
    return low.to(tl.uint32).to(tl.uint64) | high.to(tl.uint32).to(tl.uint64) << 32


@triton.jit
def random_fraction(seed, index):
    """Uniform, and neither 0 nor 1."""
    return ((tl.randint(seed, index).to(tl.uint32) >> 9).to(tl.float32) + 0.5) * 2.0**-23


@triton.jit
def complain(word, bad):
    """Tell the host of bad input."""
    tl.store(word + tl.zeros(bad.shape, tl.int32), 1, bad)
