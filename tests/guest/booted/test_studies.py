"""Timing mode, the choice of kernels, and checkpoints of the whole machine."""

import json

import pytest

from tests.support import guests, hip
from tests.support.command import wavetank
from tests.support.results import dumps, kernel_rows


def cycles(folder):
    return [int(row["cycles"]) for row in kernel_rows(folder)]


def modes(folder):
    return {int(row["index"]): row["mode"] for row in kernel_rows(folder)}


@pytest.fixture(scope="module")
def saved(tmp_path_factory, work):
    """A folder with a checkpoint that the program has asked for, and all that it printed."""
    folder = tmp_path_factory.mktemp("saved")
    result = guests.run(work, "steps", "3", folder=folder, options=["--checkpoint-dir", "saved"])
    assert result.stdout.count(" right\n") == 6
    return folder, result.stdout


def restore(saved, work, *options, **keywords):
    options = ["--restore-dir", "saved", *options]
    return guests.run(work, "steps", "3", folder=saved[0], options=options, **keywords)


def test_timing_mode_gives_square_the_cycles_that_it_has_without_a_guest(tmp_path):
    square = hip.compile_hip(hip.EXAMPLES / "square.hip")
    hip.run(square, options=["--mode", "timing", "-d", tmp_path / "usual"])
    result = guests.run(square, folder=tmp_path, options=["--mode", "timing", "-d", "guest"])
    assert "PASSED" in result.stdout
    assert cycles(tmp_path / "guest") == pytest.approx(cycles(tmp_path / "usual"), rel=0.05)
    assert dumps(tmp_path / "guest" / "stats.txt")
    assert json.loads((tmp_path / "guest" / "run.json").read_text())["repeatable"] is False


def test_a_kernel_in_the_timing_model_is_preempted_and_goes_on(work, tmp_path):
    options = ["--mode", "timing"]
    result = guests.run(work, "long", "1", f"{work} steps", folder=tmp_path, options=options)
    assert result.stdout.count(" right\n") == 6
    assert result.stdout.endswith("counts agree\n")


def test_a_checkpoint_that_the_program_asks_for_goes_on_twice_as_the_unbroken_run_did(saved, work):
    rest = saved[1][saved[1].index("step 3") :]
    for _ in range(2):
        assert restore(saved, work).stdout == rest
    assert modes(saved[0] / "wavetank-out") == dict.fromkeys((3, 4, 5), "functional")


def test_a_checkpoint_at_a_kernel_goes_on_twice_as_the_unbroken_run_did(work, tmp_path):
    options = ["--checkpoint-dir", "saved", "--checkpoint-at-kernel", "2"]
    whole = guests.run(work, "steps", folder=tmp_path, options=options).stdout
    assert whole.count(" right\n") == 6
    for _ in range(2):
        again = guests.run(work, "steps", folder=tmp_path, options=["--restore-dir", "saved"])
        assert again.stdout == whole[whole.index("step 2") :]


def test_a_restored_run_times_a_region_on_a_gpu_with_other_caches(saved, work):
    result = restore(saved, work, "--region", "m5_work", "--set", "l2.size=1MiB")
    assert result.stdout == saved[1][saved[1].index("step 3") :]
    assert modes(saved[0] / "wavetank-out") == {3: "functional", 4: "timing", 5: "functional"}


def test_a_run_ends_after_a_kernel_with_what_the_program_has_buffered(saved, work):
    result = restore(saved, work, "--exit-after-gpu-kernel", "4")
    assert result.stdout == saved[1][saved[1].index("step 3") : saved[1].index("step 4")]
    assert list(modes(saved[0] / "wavetank-out")) == [3, 4]


def test_a_checkpoint_is_refused_where_it_cannot_go_on(saved, work, tmp_path):
    checkpoint = saved[0] / "saved"
    assert "cu.count cannot change" in restore(saved, work, "--set", "cu.count=8", status=2).stderr
    options = ["--restore-dir", checkpoint]
    other = guests.run(work, "steps", "4", folder=saved[0], options=options, status=125)
    assert "its arguments are different" in other.stderr
    elsewhere = guests.run(work, "steps", "3", folder=tmp_path, options=options, status=125)
    assert "only where it was made" in elsewhere.stderr
    for command in (["replay", checkpoint], ["run", *options, "--", work, "steps", "3"]):
        assert "is of a whole machine" in wavetank(*command, status=125).stderr
