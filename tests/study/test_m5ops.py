"""Programs that were built for gem5."""

import signal

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.results import dumps, total
from tests.support.study import PROGRAMS, rows_in, unbroken, work


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def gem5(text, status=0):
    return wavetank("gem5", *text.split(), status=status)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("exit", 0),
        ("fail", 7),
        ("panic", 125),
        ("illegal", -signal.SIGILL),
        ("sent", -signal.SIGILL),
        ("wild", -signal.SIGSEGV),
        ("illegal, caught", signal.SIGILL),
        ("wild, caught", signal.SIGSEGV),
    ],
)
def test_both_forms_and_the_programs_own_faults(ending, status):
    program = hip.build("gcc", "-O2", PROGRAMS / "host_m5ops.c")
    assert hip.run(program, ending, status=status).stdout == "21 210 6\n"


def test_square_checkpoints_and_restores(tmp_path):
    text = (hip.EXAMPLES / "square.hip").read_text()
    text = text.replace(
        "    square<<<", "    map_m5_mem();\n m5_checkpoint_addr(0, 0);\n square<<<"
    )
    source = hip.source_file("square.hip", (PROGRAMS / "m5ops.h").read_text() + text)
    line = f"mi200.py --app {hip.compile_hip(source, targets=['gfx90a'])}"
    first = gem5(f"{line} --checkpoint-dir saved")
    assert "Running on" in first.stdout and "PASSED" not in first.stdout
    assert not rows_in("m5out")
    second = gem5(f"{line} --restore-dir saved")
    assert "PASSED" in second.stdout and "restored saved at kernel 0" in second.stderr
    assert "differ" not in second.stderr and rows_in("m5out")[0]["mode"] == "timing"
    assert "no kernels to replay" in wavetank("replay", "saved", status=125).stderr
    assert "already holds" in gem5(f"{line} --checkpoint-dir saved", status=125).stderr
    assert rows_in("m5out")


@pytest.mark.long
def test_a_checkpoint_waits_for_the_kernels_before_it():
    line = f"apu_se.py --gfx-version=gfx90a --dgpu -c {work()} -o marked"
    gem5(f"{line} --checkpoint-dir saved --fast-forward-pseudo-op")
    assert [row["mode"] for row in rows_in("m5out").values()] == ["functional"] * 3 + ["timing"]
    restored = gem5(f"{line} --restore-dir saved")
    assert restored.stdout == unbroken("marked").stdout and "run again" not in restored.stderr
    assert list(rows_in("m5out")) == [4]


@pytest.mark.long
def test_statistics_are_dumped_and_reset_on_request(tmp_path):
    gem5(f"mi200.py --app {work()} --opts marked --exit-after-gpu-kernel 3")
    counts = [total(it, r".*CUs\d\.numInstrExecuted") for it in dumps(tmp_path / "m5out/stats.txt")]
    each = int(rows_in("m5out")[0]["wave_instructions"])
    assert counts == [2 * each, 3 * each]
