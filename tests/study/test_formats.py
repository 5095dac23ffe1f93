"""Each version of each stored format can still be opened.

A new version gets a new fixture, and the old ones stay as they are. They are made by
`wavetank run --mode timing --set cu.count=4 -d results-N --checkpoint-dir checkpoint-N
--checkpoint-at-kernel 1 -- python counting.py`, in tests/study/programs.
"""

import json
import sys

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.study import FIXTURES, PROGRAMS, rows_in, run
from wavetank.results import folder
from wavetank.study.checkpoint import file

#: Eight, and three for each turn of the loop.
INSTRUCTIONS = [8 + 3 * count for count in (5, 10, 15)]


@pytest.mark.parametrize("version", range(1, file.FORMAT_VERSION + 1))
def test_a_checkpoint(tmp_path, version):
    checkpoint = FIXTURES / f"checkpoint-{version}"
    assert (checkpoint / file.FILE_NAME).read_bytes()[20] == version
    wavetank("replay", checkpoint, "-d", tmp_path)
    rows = rows_in(tmp_path)
    assert [int(rows[index]["wave_instructions"]) for index in (1, 2)] == INSTRUCTIONS[1:]
    options = "--restore-dir", checkpoint
    script, path = PROGRAMS / "counting.py", str(hip.REPOSITORY)
    restored = run(script, *options, program=sys.executable, PYTHONPATH=path)
    assert (restored.stdout, list(restored.rows)) == ("15\n", [1, 2])
    assert "at kernel 1\n" in restored.stderr


@pytest.mark.parametrize("version", range(1, folder.FORMAT_VERSION + 1))
def test_a_results_folder(version):
    results = FIXTURES / f"results-{version}"
    assert json.loads((results / "run.json").read_text())["format_version"] == version
    assert [int(row["wave_instructions"]) for row in rows_in(results).values()] == INSTRUCTIONS
    assert "count_up" in wavetank("report", results).stdout
    assert "count_up" in wavetank("diff", results, results).stdout
    assert "count = 4" in wavetank("gpus", results / "config.toml").stdout
