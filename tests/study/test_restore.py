"""A restored run gives an unbroken run's output, whatever the program and its input."""

import os
import shutil

import pytest

from tests.support import hip
from tests.support.stacks import Stack
from tests.support.study import PROGRAMS, assert_same_timing, run, unbroken, work

LONG = pytest.mark.long


def test_a_moved_checkpoint_of_a_moved_program(chain, tmp_path):
    moved, program = shutil.copytree(chain, tmp_path / "moved"), shutil.copy(work(), tmp_path / "p")
    restored = run("chain", "--restore-dir", moved, "--mode", "timing", program=program)
    assert restored.stdout == unbroken("chain").stdout
    assert f"restored {moved} at kernel 6\n" in restored.stderr and "differ" not in restored.stderr
    assert list(restored.rows) == list(range(6, 12))
    assert_same_timing(restored.rows, unbroken("chain").rows)


@pytest.mark.parametrize(
    ("case", "number", "options", "run_again"),
    [
        ("streams", 12, [], 0),
        ("memories", 10, [], 4),
        pytest.param("speech", 5, [], 2, marks=LONG),
        pytest.param("sharing", 7, [], 0, marks=LONG),
        pytest.param("streams", 11, ["--mode", "timing"], None, marks=LONG),
        pytest.param("memories", 12, ["--mode", "timing"], None, marks=LONG),
        pytest.param("memories", 12, ["--gpu", "mi210", "--sample"], None, marks=LONG),
        pytest.param("chain", 0, [], 0, marks=LONG),
        pytest.param("chain", 11, ["--gpu-count", 2], None, marks=LONG),
    ],
)
def test_the_same_output(tmp_path, case, number, options, run_again):
    """Only kernels that print, or use registered memory, have to be run again."""
    made = run(case, "--checkpoint-dir", tmp_path, "--checkpoint-at-kernel", number, *options)
    restored = run(case, "--restore-dir", tmp_path, *options)
    assert restored.stdout == made.stdout == unbroken(case).stdout
    assert min(restored.rows) == number and "differ" not in restored.stderr
    if run_again is not None:
        rest = f"; {run_again} of the kernels" if run_again else "\n"
        assert f"at kernel {number}{rest}" in restored.stderr


@pytest.mark.parametrize(
    ("variable", "named"),
    [
        pytest.param("SEED", "it copies different input to the GPU", marks=LONG),
        ("SALT", "kernel 3, stir(unsigned int*, unsigned int), has different arguments"),
        # The host reads a result that the checkpoint does not have.
        ("PEEK", "had to be run again"),
    ],
)
def test_another_input(chain, variable, named):
    restored, plain = run("chain", "--restore-dir", chain, **{variable: "1"}), unbroken("chain")
    assert restored.stdout == run("chain", **{variable: "1"}).stdout != plain.stdout
    assert named in restored.stderr


def test_another_program(chain):
    square = hip.compile_hip(hip.EXAMPLES / "square.hip")
    restored = run("chain", "--restore-dir", chain, program=square)
    assert "PASSED" in restored.stdout
    assert "a different program" in restored.stderr and "kernel 0, square(" in restored.stderr
    assert "ended before kernel 6" in restored.stderr


@LONG
def test_results_that_do_not_repeat_are_not_mixed_with_recorded_ones(tmp_path):
    run("order", "--mode", "timing", "--checkpoint-dir", tmp_path, "--checkpoint-at-kernel", 2)
    stopped = run("order", "--restore-dir", tmp_path, status=125, SALT="1")
    assert "enlist(unsigned int*, unsigned int*) do not repeat" in stopped.stderr
    assert not stopped.stdout


@LONG
@pytest.mark.parametrize("case", ["streams", "memories", "speech"])
def test_a_newer_rocm(tmp_path, case):
    stack = Stack("gfx942")
    program, saved = stack.compile(PROGRAMS / "work.hip", ["gfx942"], "-O2"), tmp_path / "saved"
    results = "-d", os.fspath(tmp_path / "out")
    making = "--checkpoint-dir", saved, "--checkpoint-at-kernel", "7"
    stack.run(program, case, gpu="mi300x", options=[*making, *results])
    restored = stack.run(program, case, options=["--restore-dir", saved, *results])
    assert restored.stdout == unbroken(case).stdout and "differ" not in restored.stderr
