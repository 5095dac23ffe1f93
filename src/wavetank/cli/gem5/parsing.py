"""Splits a gem5 command line into its options, and turns away those that cannot be honoured."""

import getopt
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

from wavetank.cli.gem5.option import Ignored, Option, Refused
from wavetank.cli.gem5.scripts import SCRIPTS, SIMULATOR_OPTIONS
from wavetank.config.spelling import nearest
from wavetank.errors import UsageError

_Read = TypeVar("_Read")


class Arguments:
    """The options at the start of some words. A unique prefix stands for a whole name."""

    def __init__(self, options: Sequence[Option], words: Sequence[str], place: str) -> None:
        self.options = {option.name: option for option in options}
        #: Each option that was given, with all its values. That of a flag is empty.
        self.given: dict[str, list[str]] = {}
        letters = {option.short: option for option in options if option.short}
        short = "".join(it.short[1] + ":" * it.takes_value for it in letters.values())
        long = [it.name.removeprefix("--") + "=" * it.takes_value for it in options]
        try:
            pairs, self.rest = getopt.getopt(list(words), short, long)
        except getopt.GetoptError as error:
            raise UsageError(f"{place}: {error}{self._hint(f'--{error.opt}')}") from None
        for name, value in pairs:
            if name in letters:
                name, value = letters[name].name, value.removeprefix("=")
            self.given.setdefault(name, []).append(value)

    def __getitem__(self, name: str) -> str:
        """The last value that was given, or else the default."""
        return self.given.get(name, [self.options[name].default])[-1]

    def read(self, name: str, reader: Callable[[str], _Read]) -> _Read:
        try:
            return reader(self[name])
        except ValueError as error:
            raise UsageError(f"{name} cannot be {self[name]!r}: {error}") from None

    def _hint(self, name: str) -> str:
        if name in self.options or len(name) <= len("--x"):
            return ""
        if candidates := [known for known in self.options if known.startswith(name)]:
            return f"; it could be {', '.join(candidates)}"
        by_lower_case = {known.lower(): known for known in self.options}
        return f"; did you mean {by_lower_case[nearest(name, by_lower_case)]}?"


class CommandLine(NamedTuple):
    simulator: Arguments
    script: Arguments
    full_system: bool

    def notes(self) -> Iterator[str]:
        """Name the options that have no effect, with the reason."""
        ignored = defaultdict(list)
        for arguments in (self.simulator, self.script):
            for name in arguments.given:
                treatment = arguments.options[name].treatment
                if isinstance(treatment, Ignored | Refused):
                    ignored[treatment.reason].append(name)
        return (f"ignoring {', '.join(names)}: {reason}" for reason, names in ignored.items())


def parse(words: Sequence[str]) -> CommandLine:
    simulator = Arguments(SIMULATOR_OPTIONS, words, "before the script")
    _refuse(simulator)
    name = Path(simulator.rest[0]).name if simulator.rest else ""
    if name not in SCRIPTS:
        problem = f"cannot stand in for {simulator.rest[0]}" if name else "no script was named"
        raise UsageError(f"{problem}; the scripts are {', '.join(SCRIPTS)}")
    script = Arguments(SCRIPTS[name].options, simulator.rest[1:], name)
    if script.rest:
        raise UsageError(f"{name}: unexpected {script.rest[0]!r}; a program's arguments go in -o")
    _refuse(script)
    return CommandLine(simulator, script, SCRIPTS[name].full_system)


def _refuse(arguments: Arguments) -> None:
    refusals = []
    for name in arguments.given:
        option, value = arguments.options[name], arguments[name]
        if isinstance(option.treatment, Refused) and not (value and value == option.default):
            what = f"can only be {option.default}" if option.default else "is not supported"
            refusals.append(f"{name} {what}: {option.treatment.reason}")
    if refusals:
        raise UsageError("\n  ".join(refusals))
