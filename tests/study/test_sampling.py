"""Estimates, against the timing of everything."""

import pytest

from tests.support import hip
from tests.support.results import kernel_rows
from tests.support.study import run, unbroken


def cycles(rows):
    return sum(int(row["cycles"]) for row in rows)


def test_a_loop():
    sampled, whole = run("loop", "--sample"), unbroken("loop")
    assert sampled.stdout == whole.stdout and "estimated error" in sampled.stderr
    assert len(sampled.timed) < len(whole.timed) / 4
    assert cycles(sampled.rows.values()) == pytest.approx(cycles(whole.rows.values()), rel=0.03)
    for index, row in sampled.rows.items():
        assert row["wave_instructions"] == whole.rows[index]["wave_instructions"]
        assert row["valu_instructions"] == whole.rows[index]["valu_instructions"]
        assert (row["mode"], bool(row["cycles_error"])) in (("timing", False), ("sampled", True))


@pytest.mark.long
@pytest.mark.parametrize(("name", "length"), [("train", "40"), ("solve", "60"), ("fill", "96")])
def test_the_benchmarks_programs(tmp_path, name, length):
    program = hip.compile_hip(hip.REPOSITORY / "bench/study.hip", targets=["gfx90a"])
    sampled, whole = (
        hip.run(program, name, length, options=[option, "-d", tmp_path / option]).stdout
        for option in ("--sample", "--mode=timing")
    )
    assert sampled == whole
    sampled, whole = (kernel_rows(tmp_path / option) for option in ("--sample", "--mode=timing"))
    assert sum(row["mode"] == "sampled" for row in sampled) >= len(sampled) / 2
    assert cycles(sampled) == pytest.approx(cycles(whole), rel=0.03)
