"""Runs the programs of tests/study, and compares their results."""

import functools
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import hip
from tests.support.results import kernel_rows

PROGRAMS = hip.REPOSITORY / "tests/study/programs"
FIXTURES = hip.REPOSITORY / "tests/study/fixtures"


class Outcome(NamedTuple):
    stdout: str
    stderr: str
    #: Those of kernels.csv, by index.
    rows: dict[int, dict[str, str]]

    @property
    def timed(self):
        return [index for index, row in self.rows.items() if row["mode"] == "timing"]


def work():
    return hip.compile_hip(PROGRAMS / "work.hip", targets=["gfx90a"])


def rows_in(folder):
    return {int(row["index"]): row for row in kernel_rows(Path(folder))}


def run(case, *options, status=0, program=None, **environment):
    with tempfile.TemporaryDirectory() as folder:
        words = [*map(str, options), "-d", folder]
        result = hip.run(
            program or work(), case, options=words, status=status, environment=environment
        )
        rows = rows_in(folder) if Path(folder, "kernels.csv").exists() else {}
    return Outcome(result.stdout, result.stderr, rows)


@functools.cache
def unbroken(case):
    return run(case, "--mode", "timing")


def assert_same_timing(rows, reference):
    assert rows
    for index, row in rows.items():
        assert row["name"] == reference[index]["name"]
        assert row["wave_instructions"] == reference[index]["wave_instructions"]
        assert int(row["cycles"]) == pytest.approx(int(reference[index]["cycles"]), rel=0.01)
