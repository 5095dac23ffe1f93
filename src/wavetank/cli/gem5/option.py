"""An option of gem5, and the few things that can become of one."""

from dataclasses import dataclass
from typing import NamedTuple

from wavetank.cli.gem5.values import Reader, whole


class Sets:
    """It gives parameters its value. So does its default, if it has one."""

    def __init__(self, *keys: str, read: Reader = whole, remark: str = "") -> None:
        self.keys, self.read, self.remark = keys, read, remark

    def __str__(self) -> str:
        return f"sets {' and '.join(f'`{key}`' for key in self.keys)}{self.remark}"


@dataclass(frozen=True)
class Shifts:
    """It is one stage of a latency that is measured whole, so only its change counts."""

    key: str

    def __str__(self) -> str:
        return f"its distance from the default is added to `{self.key}`"


@dataclass(frozen=True)
class Used:
    """The command reads it by name."""

    effect: str

    def __str__(self) -> str:
        return self.effect


@dataclass(frozen=True)
class Ignored:
    reason: str

    def __str__(self) -> str:
        return f"ignored: {self.reason}"


@dataclass(frozen=True)
class Refused:
    """Given with its default value it asks for nothing, and is only named as ignored."""

    reason: str

    def __str__(self) -> str:
        return f"refused: {self.reason}"


Treatment = Sets | Shifts | Used | Ignored | Refused


class Option(NamedTuple):
    name: str
    #: The name of one letter, or an empty string.
    short: str
    takes_value: bool
    #: An empty string if there is none.
    default: str
    treatment: Treatment


def options(spellings: str, treatment: Treatment) -> list[Option]:
    """Each word is `[-x/]--name[=[default]]`. One without `=` is a flag."""
    declared = []
    for spelling in spellings.split():
        names, equals, default = spelling.partition("=")
        short, _, name = names.rpartition("/")
        declared.append(Option(name, short, bool(equals), default, treatment))
    return declared
