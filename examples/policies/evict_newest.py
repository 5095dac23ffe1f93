"""A replacement policy that resists thrashing: a line is kept only once it has been hit."""

from wavetank.ir.values import Value
from wavetank.timing.policies import Line


def on_fill(line: Line) -> int:
    return 0


def on_hit(line: Line) -> Value:
    return line.now
