"""Arithmetic on integers that several layers need."""

#: 2**64 over the golden ratio. A product with it has well-mixed high bits.
GOLDEN_RATIO = 0x9E3779B97F4A7C15


def divide_up(whole: int, part: int) -> int:
    return -(-whole // part)


def round_up(size: int, granule: int) -> int:
    return divide_up(size, granule) * granule


def sign_extend(value: int, bits: int) -> int:
    sign = 1 << bits - 1
    return (value ^ sign) - sign
