from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import hip
from tests.support.stacks import Stack

PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Cases:
    """A program that is a list of named cases."""

    path: Path

    def __fspath__(self):
        return str(self.path)

    __str__ = __fspath__

    def require(self, *names, **keywords):
        """Run these cases in one process, and require each to pass."""
        lines = hip.run(self.path, *names, **keywords).stdout.splitlines()
        assert {f"PASSED {name}" for name in names} <= set(lines)


@pytest.fixture(scope="session")
def cases():
    """processes.hip on the machine's own ROCm."""
    return Cases(hip.compile_hip(PROGRAMS / "processes.hip", targets=["gfx90a"]))


@pytest.fixture(scope="session", params=["system", "gfx942"])
def cases_on_each_stack(request):
    """The same, and on a newer ROCm, which shares memory and hears of errors in other ways."""
    if request.param == "system":
        return request.getfixturevalue("cases")
    return Cases(Stack("gfx942").compile(PROGRAMS / "processes.hip", ["gfx942"]))


@pytest.fixture(scope="session")
def virtual_memory():
    source = PROGRAMS / "virtual_memory.hip"
    return Cases(Stack("gfx942").compile(source, ["gfx942"], "-lhsa-runtime64"))
