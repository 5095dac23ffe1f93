"""Every planted bug is found at its line, and no corrected twin raises anything."""

import json
import re
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import hip
from tests.support.stacks import Stack

PROGRAMS = Path(__file__).with_name("programs")
PLANTED, IDIOMS = PROGRAMS / "planted.hip", PROGRAMS / "idioms.hip"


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


STACKS = ["system", pytest.param("gfx942", marks=pytest.mark.long)]
_FLAGS = "-O2", "-gline-tables-only", "-pthread"


def command(stack, source=PLANTED):
    if stack == "system":
        return [hip.compile_hip(source, targets=["gfx90a"], flags=_FLAGS)]
    return [Stack(stack).command("with-rocm"), Stack(stack).compile(source, ["gfx942"], *_FLAGS)]


def check(folder, stack, which, *options, source=PLANTED):
    result = hip.run(
        *command(stack, source),
        which,
        gpu="gfx90a" if stack == "system" else "gfx942",
        options=[*(options or ["--check", "all"]), "--error-exitcode", "7", "-d", folder],
        status=None,
    )
    document = json.loads((folder / "findings.json").read_text())
    assert document["format_version"] == 1
    assert result.returncode == (7 if document["findings"] else 0), result.stderr
    return result, document["findings"]


def is_at(finding, bug):
    sides = [finding, *finding["others"]] if finding["check"] == "race" else [finding]
    return any((Path(it["file"] or "").name, it["line"]) == bug[2:] for it in sides)


def require_all_found(result, findings, bugs):
    assert sorted(result.stdout.split()) == sorted(bug.name for bug in BUGS)
    missed = [b for b in bugs if not any(f["kind"] == b.kind and is_at(f, b) for f in findings)]
    assert missed == []
    assert [f for f in findings if not any(is_at(f, bug) for bug in bugs)] == []
    for bug in bugs:
        assert f"{bug.file}:{bug.line}" in result.stderr


def require_clean(result, findings, cases):
    assert findings == [], result.stderr
    assert len(result.stdout.split()) == cases


@pytest.mark.parametrize("stack", STACKS)
def test_every_bug_is_found_at_its_line_and_nothing_else_is(stack, tmp_path):
    assert len(BUGS) >= 60
    require_all_found(*check(tmp_path, stack, "bugs"), BUGS)


@pytest.mark.parametrize("stack", STACKS)
def test_no_twin_raises_anything(stack, tmp_path):
    require_clean(*check(tmp_path, stack, "twins"), len(BUGS))


@pytest.mark.long
@pytest.mark.parametrize("stack", ["system", "gfx942"])
@pytest.mark.parametrize("options", [[], ["--schedule-seed", "1"]], ids=["in order", "shuffled"])
def test_correct_idioms_raise_nothing(stack, options, tmp_path):
    outcome = check(tmp_path, stack, "twins", "--check", "all", *options, source=IDIOMS)
    require_clean(*outcome, IDIOMS.read_text().count("\nCASE("))


@pytest.mark.long
@pytest.mark.parametrize("seed", ["1", "2"])
def test_the_schedule_makes_no_difference(seed, tmp_path):
    options = "--check", "all", "--schedule-seed", seed
    require_clean(*check(tmp_path, "system", "twins", *options), len(BUGS))
    _, findings = check(tmp_path, "system", "bugs", *options)
    races = [bug for bug in BUGS if bug.file == "race.hpp"]
    assert [bug for bug in races if not any(is_at(finding, bug) for finding in findings)] == []


@pytest.mark.long
@pytest.mark.parametrize("name", ["race", "waitcnt", "init"])
def test_each_check_works_alone(name, tmp_path):
    """Without `memory`, its bugs would fault."""
    bugs = [bug for bug in BUGS if bug.file in (f"{name}.hpp", "memory.hpp")]
    require_all_found(*check(tmp_path, "system", "bugs", "--check", f"memory,{name}"), bugs)


def test_leaks_are_found_on_request(tmp_path):
    (program,) = command("system")
    options = "--check", "leaks", "-d", tmp_path
    assert "no findings" in hip.run(program, "twins", "one_byte", options=options).stderr
    stderr = hip.run(program, "twins", "leak", options=options).stderr
    assert "leak: 100 bytes of device memory are never freed" in stderr
    assert "1 finding" in stderr
