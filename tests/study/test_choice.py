"""Which kernels are timed."""

import subprocess
import sys

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.study import assert_same_timing, rows_in, run, unbroken


def test_skipped_kernels_run_and_leave_the_caches_warm():
    skipped, whole = run("chain", "--skip-until-gpu-kernel", 7), unbroken("chain")
    assert skipped.stdout == whole.stdout
    assert skipped.timed == [7, 8, 9, 10, 11]
    assert {(skipped.rows[it]["mode"], skipped.rows[it]["cycles"]) for it in range(7)} == {
        ("functional", "")
    }
    assert_same_timing({it: skipped.rows[it] for it in skipped.timed}, whole.rows)
    assert int(whole.rows[1]["cycles"]) > 1.05 * int(whole.rows[7]["cycles"])


@pytest.mark.long
def test_far_into_a_program(tmp_path):
    program = hip.compile_hip(hip.REPOSITORY / "bench/study.hip", targets=["gfx90a"])
    outputs = {
        hip.run(program, "train", "40", options=[option, "-d", tmp_path / name]).stdout
        for name, option in (("whole", "--mode=timing"), ("end", "--skip-until-gpu-kernel=380"))
    }
    timed = {index: row for index, row in rows_in(tmp_path / "end").items() if row["cycles"]}
    assert len(outputs) == 1 and list(timed) == list(range(380, 404))
    assert_same_timing(timed, rows_in(tmp_path / "whole"))


def test_two_kernels():
    part = run("streams", "--skip-until-gpu-kernel", 8, "--exit-after-gpu-kernel", 9)
    assert part.timed == [8, 9] and list(part.rows) == list(range(10))
    assert part.stdout.splitlines() == unbroken("streams").stdout.splitlines()[:2]


def test_exiting_alone_times_nothing():
    part = run("chain", "--exit-after-gpu-kernel", 4)
    assert list(part.rows) == list(range(5)) and not part.timed


@pytest.mark.parametrize(
    ("case", "options", "timed"),
    [
        ("chain", ["--kernel-regex", r"^blend\("], [1, 4, 7, 10]),
        ("chain", ["--region", "third.*"], [6, 7, 8]),
        ("marked", ["--region", "m5_work"], [1, 2]),
        pytest.param("speech", ["--kernel-regex", "wander"], [2, 5, 8], marks=pytest.mark.long),
        pytest.param(
            "sharing", ["--skip-until-gpu-kernel", 9], [9, 10, 11], marks=pytest.mark.long
        ),
        pytest.param("memories", ["--skip-until-gpu-kernel", 19], [19], marks=pytest.mark.long),
    ],
)
def test_a_choice_changes_no_result(case, options, timed):
    chosen = run(case, *options)
    assert (chosen.timed, chosen.stdout) == (timed, unbroken(case).stdout)


@pytest.mark.long
def test_a_choice_of_nothing_is_explained():
    stderr = run("chain", "--region", "fourth", "--exit-after-gpu-kernel", 12).stderr
    assert "matched no range; the program marked 'third round'" in stderr
    assert "12 was not reached: the last kernel was number 11" in stderr


@pytest.mark.long
def test_what_follows_racing_atomics_repeats():
    options = "--kernel-regex", "wander", "--threads", 4
    assert len({run("order", *options).stdout for _ in range(4)}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--kernel-regex (", "--kernel-regex cannot be '('"),
        ("--skip-until-gpu-kernel 5 --exit-after-gpu-kernel 4", "would end the run before"),
        ("--checkpoint-at-kernel 5 --exit-after-gpu-kernel 4", "before the checkpoint"),
    ],
)
def test_impossible_choices(tmp_path, options, message):
    words = "run", *options.split(), "-d", tmp_path / "out", "--", "true"
    assert message in wavetank(*words, status=2).stderr
    assert not any(tmp_path.iterdir())


def test_marks_from_python(tmp_path):
    script = "import wavetank\nwith wavetank.region('mine'): wavetank.checkpoint()"
    options = "--region", "other", "--checkpoint-dir", tmp_path / "saved", "-d", tmp_path / "out"
    stderr = hip.run(sys.executable, "-c", script, options=options).stderr
    assert "the program marked 'mine'" in stderr and "the checkpoint at kernel 0" in stderr
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_header_does_nothing_elsewhere():
    include = wavetank("--include-dir").stdout.strip()
    body = 'wavetank_region_begin("a"); wavetank_checkpoint(); wavetank_region_end(); return 0;'
    source = hip.source_file("marks.c", f"#include <wavetank.h>\nint main(void) {{ {body} }}\n")
    flags = "-std=c99", "-pedantic", "-Wall", "-Werror", f"-I{include}"
    subprocess.run([hip.build("gcc", source, *flags, "-ldl")], check=True)
