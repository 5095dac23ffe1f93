"""The kinds of value that a parameter takes: how each is read, checked and written.

`read` takes a TOML value, or the text after `--set KEY=`, and raises ValueError with a reason.
`write` gives TOML.
"""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from wavetank.config.spelling import nearest

KiB, MiB, GiB, TiB = (1 << shift for shift in (10, 20, 30, 40))

_UNITS = {"TiB": TiB, "GiB": GiB, "MiB": MiB, "KiB": KiB, "B": 1}
#: A kB is 1024 bytes, as it is to gem5 and to the makers of caches and memories.
_SIZE_UNITS = {"b": 1, "bytes": 1} | {
    unit[0].lower() + ending: factor
    for unit, factor in _UNITS.items()
    if factor > 1
    for ending in ("", "b", "i", "ib")
}
#: For the unit of a count, the others in which it may be given.
_MULTIPLES: dict[str, dict[str, int | Fraction]] = {
    "MHz": {"ghz": 1000, "khz": Fraction(1, 1000), "hz": Fraction(1, 10**6)},
    "ns": {"us": 1000, "\u03bcs": 1000, "ms": 10**6},
    "GB/s": {"tb/s": 1000},
}
_NUMBER_AND_UNIT = re.compile(r"([0-9]{1,40}(?:\.[0-9]{1,40})?)\s*(.*)")
_SWITCH_WORDS = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}
_SWITCH_WORDS |= {"1": True, "0": False}
_CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

Value = int | bool | str


class Kind(Protocol):
    """What the loader and the writer need to know about a parameter's values."""

    @property
    def unit(self) -> str: ...

    def read(self, given: object) -> Value: ...

    def write(self, value: Value) -> str: ...


def format_size(size: int) -> str:
    """A number of bytes in the largest unit that keeps it whole, such as `32KiB`."""
    unit = next(unit for unit, factor in _UNITS.items() if size % factor == 0) if size else "B"
    return f"{size // _UNITS[unit]}{unit}"


def _whole_number(given: object) -> int | None:
    if isinstance(given, bool):
        return None
    if isinstance(given, int | float):
        return int(given) if given % 1 == 0 else None
    text = str(given).strip()
    try:
        return int(text, 16 if text.lower().startswith("0x") else 10)
    except ValueError:
        return None


def _quantity(given: object, units: Mapping[str, int | Fraction]) -> int | Fraction | None:
    """A bare number, or one with any of `units`, whatever its case."""
    if (bare := _whole_number(given)) is not None or not isinstance(given, str):
        return bare
    match = _NUMBER_AND_UNIT.fullmatch(given.strip().casefold())
    factor = match and {"": 1, **units}.get(match[2])
    return Fraction(match[1]) * factor if match and factor else None


@dataclass(frozen=True)
class Count:
    """A whole number in a range, written bare or with a unit."""

    least: int
    most: int
    unit: str = ""
    hexadecimal: bool = False

    def read(self, given: object) -> int:
        number = _quantity(given, {self.unit.lower(): 1, **_MULTIPLES.get(self.unit, {})})
        if number is None or number % 1 or not self.least <= number <= self.most:
            unit = f" ({self.unit})" if self.unit else ""
            span = f"from {self.write(self.least)} to {self.write(self.most)}"
            raise ValueError(f"it must be a whole number {span}{unit}")
        return int(number)

    def write(self, value: Value) -> str:
        return f"{value:#x}" if self.hexadecimal else str(value)


@dataclass(frozen=True)
class Size:
    """A number of bytes in a range, written bare or with a binary unit."""

    least: int
    most: int
    step: int = KiB
    power_of_two: bool = False
    unit: str = "bytes"

    def read(self, given: object) -> int:
        size = _quantity(given, _SIZE_UNITS)
        if size is None:
            raise ValueError("it must be a size, such as 32KiB, 4MiB, 1.5GiB or 65536")
        if not self.least <= size <= self.most:
            raise ValueError(
                f"it must be from {format_size(self.least)} to {format_size(self.most)}"
            )
        if size % self.step:
            raise ValueError(f"it must be a multiple of {format_size(self.step)}")
        if self.power_of_two and int(size).bit_count() != 1:
            raise ValueError("it must be a power of two")
        return int(size)

    def write(self, value: Value) -> str:
        return f'"{format_size(int(value))}"'


@dataclass(frozen=True)
class Switch:
    """True or false."""

    unit: str = ""

    def read(self, given: object) -> bool:
        text = str(given).strip().lower()
        if text not in _SWITCH_WORDS:
            raise ValueError("it must be true or false")
        return _SWITCH_WORDS[text]

    def write(self, value: Value) -> str:
        return "true" if value else "false"


@dataclass(frozen=True)
class Choice:
    """One of a few words."""

    words: tuple[str, ...]
    unit: str = ""

    def read(self, given: object) -> str:
        word = str(given).strip().lower()
        if word not in self.words:
            listed = ", ".join(self.words)
            raise ValueError(
                f"it must be one of {listed}; did you mean {nearest(word, self.words)}?"
            )
        return word

    def write(self, value: Value) -> str:
        return f'"{value}"'


@dataclass(frozen=True)
class Policy:
    """One of a few words, or a Python file that takes their place."""

    words: tuple[str, ...]
    unit: str = ""
    #: Where a relative path starts.
    folder: str = os.curdir

    def read(self, given: object) -> str:
        text = str(given).strip()
        if text.lower() in self.words:
            return text.lower()
        if not text.endswith(".py") or _CONTROL_CHARACTER.search(text):
            listed, meant = ", ".join(self.words), nearest(text, self.words)
            raise ValueError(f"it must be {listed} or a .py file; did you mean {meant}?")
        path = os.path.abspath(os.path.join(self.folder, os.path.expanduser(text)))
        if not os.path.isfile(path):
            raise ValueError(f"there is no file {path}")
        return path

    def write(self, value: Value) -> str:
        return json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Label:
    """A short line of text."""

    longest: int
    unit: str = ""

    def read(self, given: object) -> str:
        text = given.strip() if isinstance(given, str) else ""
        if not 0 < len(text) <= self.longest or _CONTROL_CHARACTER.search(text):
            raise ValueError(f"it must be one line of text, of 1 to {self.longest} characters")
        return text

    def write(self, value: Value) -> str:
        return json.dumps(value, ensure_ascii=False)
