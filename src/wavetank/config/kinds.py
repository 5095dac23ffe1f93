"""The kinds of value that a parameter takes: how each is read, checked and written.

`read` takes a TOML value, or the text after `--set KEY=`, and raises ValueError with a reason.
`write` gives TOML.
"""

import json
import os
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from wavetank.config.spelling import nearest

KiB, MiB, GiB, TiB = (1 << shift for shift in (10, 20, 30, 40))

_UNITS = {"TiB": TiB, "GiB": GiB, "MiB": MiB, "KiB": KiB, "B": 1}
_UNITS_BY_LOWER_CASE = {unit.lower(): factor for unit, factor in _UNITS.items()}
_NUMBER_AND_UNIT = re.compile(r"(\d+(?:\.\d+)?)\s*([kmgt]?i?b|[kmgt]i?)", re.IGNORECASE | re.ASCII)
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


@dataclass(frozen=True)
class Count:
    """A whole number in a range."""

    least: int
    most: int
    unit: str = ""
    hexadecimal: bool = False

    def read(self, given: object) -> int:
        number = _whole_number(given)
        if number is None or not self.least <= number <= self.most:
            unit = f" ({self.unit})" if self.unit else ""
            span = f"from {self.write(self.least)} to {self.write(self.most)}"
            raise ValueError(f"it must be a whole number {span}{unit}")
        return number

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
        size = self._parse(given)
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

    @staticmethod
    def _parse(given: object) -> int | Fraction:
        if (bare := _whole_number(given)) is not None:
            return bare
        match = _NUMBER_AND_UNIT.fullmatch(str(given).strip())
        if match is None:
            raise ValueError("it must be a size, such as 32KiB, 4MiB, 1.5GiB or 65536")
        number, unit = match.groups()
        if unit.lower() not in _UNITS_BY_LOWER_CASE:
            binary = f"{number}{unit[0].upper()}iB"
            raise ValueError(f"the unit {unit} is ambiguous; did you mean {binary}?")
        return Fraction(number) * _UNITS_BY_LOWER_CASE[unit.lower()]


@dataclass(frozen=True)
class Switch:
    """True or false."""

    unit: str = ""

    def read(self, given: object) -> bool:
        text = str(given).strip().lower()
        if text not in ("true", "false"):
            raise ValueError("it must be true or false")
        return text == "true"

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
