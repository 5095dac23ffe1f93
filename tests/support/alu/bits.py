"""Bit searches and fields, which the scalar and the vector reference share."""

from tests.support.alu.formats import Integer, ones


def digits(value, width):
    """The bits as text, the highest first."""
    return format(value & ones(width), f"0{width}b")


def reverse(value, width):
    return int(digits(value, width)[::-1], 2)


def find_from_low(value, width, digit="1"):
    return digits(value, width)[::-1].find(digit)


def find_from_high(value, width):
    return digits(value, width).find("1")


def find_unlike_sign(value, width):
    return digits(value, width).find("0" if value < 0 else "1")


def field(value, offset, width, signed):
    """Past the top of the value, a field goes on with its sign."""
    return Integer(width, signed).wrap(value >> offset) if width else 0
