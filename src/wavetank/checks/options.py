"""What a run is asked to check."""

from collections.abc import Iterable
from enum import Flag, auto
from typing import NamedTuple

from wavetank.config.spelling import nearest
from wavetank.errors import UsageError

#: These tell the program's processes which checks are on, and where findings are listed.
CHECKS_VARIABLE = "WAVETANK_CHECKS"
JOURNAL_VARIABLE = "WAVETANK_FINDINGS"


class Check(Flag):
    MEMORY = auto()
    RACE = auto()
    WAITCNT = auto()
    INIT = auto()
    LEAKS = auto()

    @property
    def names(self) -> list[str]:
        return [str(check.name).lower() for check in self]


NONE = Check(0)
#: Many correct programs leave their memory to the exit, so leaks have to be asked for.
ALL = Check.MEMORY | Check.RACE | Check.WAITCNT | Check.INIT
_BY_NAME = {check.names[0]: check for check in Check} | {"all": ALL}


def parse_checks(given: str | Iterable[str]) -> Check:
    """Names, in a list or with commas between them."""
    checks = NONE
    for text in [given] if isinstance(given, str) else given:
        for name in str(text).split(","):
            if (name := name.strip()) not in _BY_NAME:
                raise UsageError(
                    f"there is no check {name!r}; did you mean {nearest(name, _BY_NAME)}? "
                    f"The checks are {', '.join(_BY_NAME)}"
                )
            checks |= _BY_NAME[name]
    return checks


class Checking(NamedTuple):
    """All that decides the compiled code of a checked run."""

    checks: Check
    #: Waves give way to each other at random.
    shuffles: bool = False

    def __contains__(self, check: object) -> bool:
        return isinstance(check, Check) and bool(check & self.checks)

    @property
    def follows_registers(self) -> bool:
        return Check.WAITCNT | Check.INIT in self

    @property
    def has_shadows(self) -> bool:
        """Whether an access that is in bounds needs a further look."""
        return Check.RACE | Check.WAITCNT | Check.INIT in self
