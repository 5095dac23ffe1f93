"""The recorded work, with neither the program nor ROCm."""

import json

import pytest

from tests.support.command import wavetank
from tests.support.study import assert_same_timing, rows_in, run, unbroken


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def replay(checkpoint, *options):
    stderr = wavetank("replay", checkpoint, *map(str, options)).stderr
    assert "other instruction counts" not in stderr
    return rows_in("wavetank-out")


def test_a_functional_runs_checkpoint(chain, tmp_path):
    rows = replay(chain)
    assert list(rows) == list(range(6, 12))
    assert_same_timing(rows, unbroken("chain").rows)
    assert json.loads((tmp_path / "wavetank-out/run.json").read_text())["finished"]


@pytest.mark.parametrize(
    ("case", "number"),
    [
        ("streams", 12),
        pytest.param("memories", 10, marks=pytest.mark.long),
        pytest.param("sharing", 6, marks=pytest.mark.long),
    ],
)
def test_a_timed_runs_checkpoint(case, number):
    run(case, "--mode", "timing", "--checkpoint-dir", "saved", "--checkpoint-at-kernel", number)
    assert_same_timing(replay("saved"), unbroken(case).rows)


@pytest.mark.long
def test_another_gpu(chain):
    settings = "--set", "cu.count=6", "--set", "l2.size=2MiB", "--set", "l2.latency=400"
    rows = replay(chain, *settings)
    for index, row in rows.items():
        usual = unbroken("chain").rows[index]
        assert row["wave_instructions"] == usual["wave_instructions"]
        assert int(row["cycles"]) > 2 * int(usual["cycles"])


def test_the_options_of_run(chain, tmp_path):
    rows = replay(chain, "--region", "third round", "--exit-after-gpu-kernel", 9, "--trace", "csv")
    assert [row["mode"] for row in rows.values()] == ["timing"] * 3 + ["functional"]
    assert (tmp_path / "wavetank-out/kernel_trace.csv").read_text().count("KERNEL_DISPATCH") == 4


@pytest.mark.long
def test_a_kernel_that_prints_must_be_left_out():
    run("speech", "--checkpoint-dir", "saved", "--checkpoint-at-kernel", 5)
    assert "kernel 7, speak(" in wavetank("replay", "saved", status=125).stderr
    rows = replay("saved", "--kernel-regex", "wander")
    assert list(rows) == [5, 6, 8]
    assert rows[8]["wave_instructions"] == unbroken("speech").rows[8]["wave_instructions"]
