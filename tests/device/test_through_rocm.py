import csv
from pathlib import Path

import pytest

from tests.support import hip


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    program = hip.compile_hip(Path(__file__).with_name("streams.hip"), targets=["gfx90a"])
    folder = tmp_path_factory.mktemp("results")
    output = hip.run(program, options=["-d", folder]).stdout
    with open(folder / "kernels.csv", newline="") as file:
        return output, list(csv.DictReader(file))


def test_kernels_of_several_streams_are_numbered_as_they_were_launched(run):
    _, rows = run
    assert [int(row["index"]) for row in rows] == list(range(203))
    assert [int(row["grid_x"]) for row in rows] == [*range(1, 201), 64, 64, 64]
    assert {row["name"] for row in rows} == {"work(float*, int)"}


def test_event_times_repeat_and_grow_with_the_work(run):
    output, _ = run
    short, short_again, long = map(float, output.split())
    assert 0 < short == short_again < long / 10
