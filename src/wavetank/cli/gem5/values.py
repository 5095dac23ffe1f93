"""Reads values as gem5 spells them. Each reader raises ValueError with a reason."""

import re
from collections.abc import Callable, Mapping

from wavetank.config.kinds import Value

Reader = Callable[[str], Value]

_NUMBER = r"(\d+\.?\d*|\.\d+)\s*"
_SIZE = re.compile(r"(\d+)\s*(?:([kKMGT])i?)?B?", re.ASCII)
_CLOCK = re.compile(rf"{_NUMBER}(?:([kMG]?)Hz|([pnu])s)", re.ASCII)
_MEMORY = re.compile(
    r"(?:(?:LP|G)?DDR\d|HBM)_(?:S4_)?(?P<rate>\d+)_(?:4H_)?(?P<chips>\d+)x(?P<bits>\d+)(?:_\w+)?"
)
_MEGAHERTZ = {"": 1e-6, "k": 1e-3, "M": 1, "G": 1e3}
_MICROSECONDS = {"p": 1e-6, "n": 1e-3, "u": 1}


def whole(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        raise ValueError("it must be a whole number") from None


def size(text: str) -> int:
    """To gem5 a kB is 1024 bytes."""
    if not (match := _SIZE.fullmatch(text)):
        raise ValueError("it must be a size, such as 16kB or 4MB")
    return int(match[1]) << 10 * " KMGT".index((match[2] or " ").upper())


def megahertz(text: str) -> int:
    match = _CLOCK.fullmatch(text)
    if not match or not 0 < (number := float(match[1])) < 1e15:
        raise ValueError("it must be a frequency or a period, such as 1.5GHz or 500ps")
    if match[3]:
        return round(1 / (number * _MICROSECONDS[match[3]]))
    return round(number * _MEGAHERTZ[match[2]])


def memory_megahertz(name: str) -> int:
    """The clock of a kind of DRAM, which makes two transfers in each cycle."""
    return int(_memory(name)["rate"]) // 2


def channel_bits(name: str) -> int:
    memory = _memory(name)
    return int(memory["chips"]) * int(memory["bits"])


def one_of(meanings: Mapping[str, Value]) -> Reader:
    def read(text: str) -> Value:
        if text not in meanings:
            raise ValueError(f"wavetank has {', '.join(meanings)}")
        return meanings[text]

    return read


def _memory(name: str) -> re.Match[str]:
    if not (match := _MEMORY.fullmatch(name)):
        raise ValueError("it must name a DDR or HBM, such as DDR4_2400_8x8 or HBM_1000_4H_1x128")
    return match
