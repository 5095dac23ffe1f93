"""The nanoGPT example, which reaches the driver with no ROCm."""

import sys
from importlib.util import find_spec

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.study import assert_same_timing, rows_in

pytestmark = pytest.mark.long


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    if not find_spec("torch"):
        pytest.skip("PyTorch is not installed: run scripts/install-pytorch")
    monkeypatch.chdir(tmp_path)


def nanogpt(options):
    script = hip.EXAMPLES / "ml/nanogpt.py", "--layers", "1", "--tokens", "1"
    return hip.run(sys.executable, *script, options=options.split())


def test_two_kernels_are_timed():
    nanogpt("--skip-until-gpu-kernel 8 --exit-after-gpu-kernel 9")
    modes = [row["mode"] for row in rows_in("wavetank-out").values()]
    assert modes == ["functional"] * 8 + ["timing"] * 2


def test_restoring_and_replaying():
    whole = nanogpt("--mode timing -d whole")
    nanogpt("--checkpoint-dir functional --checkpoint-at-kernel 100")
    restored = nanogpt("--restore-dir functional")
    assert restored.stdout == whole.stdout and "at kernel 100\n" in restored.stderr
    wavetank("replay", "functional", "-d", "replayed")
    later = {index: row for index, row in rows_in("whole").items() if index >= 100}
    assert cycles(rows_in("replayed")) == pytest.approx(cycles(later), rel=0.01)
    nanogpt("--mode timing --checkpoint-dir timed --checkpoint-at-kernel 100")
    wavetank("replay", "timed", "-d", "replayed")
    assert_same_timing(rows_in("replayed"), later)


def cycles(rows):
    return sum(int(row["cycles"]) for row in rows.values())
