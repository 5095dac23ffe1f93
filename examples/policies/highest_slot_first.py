"""A wave scheduler that prefers the wave in the highest slot."""

from wavetank.ir.values import Value
from wavetank.timing.policies import Wave


def rank(wave: Wave) -> Value:
    return 15 - wave.slot
