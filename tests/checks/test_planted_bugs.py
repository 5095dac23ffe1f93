"""Every planted bug is found at its line, and no corrected twin raises anything."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import hip
from tests.support.stacks import Stack

PROGRAMS = Path(__file__).with_name("programs")
PLANTED = PROGRAMS / "planted.hip"


class Bug(NamedTuple):
    name: str
    kind: str
    file: str
    line: int


BUGS = [
    Bug(mark[2], mark[1], path.name, number)
    for path in sorted(PROGRAMS.glob("*.hpp"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if (mark := re.search(r"// ([a-z-]+): (\w+)$", line))
]


def command(stack):
    if stack == "system":
        return [hip.compile_hip(PLANTED, targets=["gfx90a"], flags=["-gline-tables-only"])]
    program = Stack(stack).compile(PLANTED, ["gfx942"], "-O2", "-gline-tables-only")
    return ["--gpu=gfx942", Stack(stack).command("with-rocm"), program]


def check(folder, stack, *arguments, options=("--check", "all"), status=0):
    words = command(stack)
    choice = [words.pop(0)] if len(words) > 1 else []
    result = hip.run(*words, *arguments, options=[*choice, *options, "-d", folder], status=status)
    return result, json.loads((folder / "findings.json").read_text())


STACKS = [
    "system",
    pytest.param("gfx942", marks=pytest.mark.long),
]


@pytest.fixture(scope="module", params=STACKS)
def stack(request):
    return request.param


def is_at(finding, bug):
    sides = [finding, *finding["others"]] if finding["check"] == "race" else [finding]
    return any((Path(it["file"] or "").name, it["line"]) == bug[2:] for it in sides)


def test_every_bug_is_found_at_its_line_and_nothing_else_is(stack, tmp_path):
    options = "--check", "all", "--error-exitcode", "7"
    result, document = check(tmp_path, stack, "bugs", options=options, status=7)
    assert sorted(result.stdout.split()) == sorted(bug.name for bug in BUGS)
    assert len(BUGS) >= 60
    findings = document["findings"]
    missed = [b for b in BUGS if not any(f["kind"] == b.kind and is_at(f, b) for f in findings)]
    assert missed == []
    assert [f for f in findings if not any(is_at(f, bug) for bug in BUGS)] == []
    for bug in BUGS:
        assert f"{bug.file}:{bug.line}" in result.stderr


def test_no_twin_raises_anything(stack, tmp_path):
    options = "--check", "all", "--error-exitcode", "7"
    result, document = check(tmp_path, stack, "twins", options=options, status=None)
    assert document["findings"] == [], result.stderr
    assert (result.returncode, len(result.stdout.split())) == (0, len(BUGS))
