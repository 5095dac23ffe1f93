"""The checks through Triton and PyTorch, whose tensors share blocks of a pool."""

import json
import sys
from pathlib import Path

import pytest

from tests.support import hip

pytestmark = pytest.mark.long
SCRIPT = Path(__file__).with_name("programs") / "planted.py"
MARKS = {
    line.rpartition("  # ")[2]: number
    for number, line in enumerate(SCRIPT.read_text().splitlines(), 1)
    if "  # " in line
}


def findings(which, folder):
    result = hip.run(sys.executable, SCRIPT, which, options=["--check", "all", "-d", folder])
    assert result.stdout == "2000.0 256\n"
    return json.loads((folder / "findings.json").read_text())["findings"]


def test_bugs_are_found_at_their_python_lines(tmp_path):
    found = findings("bugs", tmp_path)
    places = {(finding["kind"], Path(finding["file"]), finding["line"]) for finding in found}
    assert places == {(kind, SCRIPT, line) for kind, line in MARKS.items() if kind != "allocated"}
    allocation = found[0]["allocation"]
    assert (allocation["size"], allocation["allocated"]["line"]) == (4000, MARKS["allocated"])


def test_their_twins_raise_nothing(tmp_path):
    assert findings("twins", tmp_path) == []
