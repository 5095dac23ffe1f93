"""`wavetank diff`, on runs whose times are given."""

import re

import pytest
from typer.testing import CliRunner

from tests.support.command import wavetank
from tests.support.reports import simulate, variant
from wavetank.cli.app import app


def timed(name, microseconds, **more):
    return {"name": name, "duration_ns": 1000 * microseconds, "cycles": 1700 * microseconds} | more


def functional(name, instructions):
    return {"name": name, "mode": "functional", "wave_instructions": instructions}


@pytest.fixture
def diff(plain, tmp_path_factory):
    def compare(before, after, *options, **description):
        root = tmp_path_factory.mktemp("diff")
        folders = (
            variant(plain, root / "a", before),
            variant(plain, root / "b", after, **description),
        )
        arguments = ["diff", *map(str, folders), *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    return compare


def rows(result):
    table = result.stdout.split("\n\n")[1].split("\n")[2:]
    return [re.split(r"  +", line.strip()) for line in table if line]


def test_what_changed_most_comes_first(diff):
    before = [timed("same", 900), timed("a", 10), timed("b", 100), timed("b", 100), timed("old", 7)]
    after = [timed("new", 30), timed("b", 150), timed("a", 20), timed("same", 900)]
    result = diff(before, after)
    assert result.exit_code == 0
    assert rows(result) == [
        ["200.00 us", "150.00 us", "-50.00 us", "-25.0%", "2 -> 1", "b"],
        ["-", "30.00 us", "+30.00 us", "new", "1", "new"],
        ["10.00 us", "20.00 us", "+10.00 us", "+100.0%", "1", "a"],
        ["7.00 us", "-", "-7.00 us", "gone", "1", "old"],
        ["900.00 us", "900.00 us", "+0.00 us", "+0.0%", "1", "same"],
        ["1.12 ms", "1.10 ms", "-17.00 us", "-1.5%", "in all"],
    ]


def test_a_kernel_is_followed_through_a_change_of_its_arguments_or_as_the_only_one(diff):
    before = [timed("void f<16>(int)", 10), timed("g", 5)]
    after = [timed("void f<32>(long)", 8), timed("g", 5)]
    assert rows(diff(before, after))[0][-1] == "void f<16>(int) -> void f<32>(long)"
    assert rows(diff([timed("f", 10)], [timed("g", 5)]))[0][-3:] == ["-50.0%", "1", "f -> g"]


def test_only_calls_that_both_runs_timed_are_compared(diff):
    before, after = [timed("f", 90), timed("f", 10)], [functional("f", 2), timed("f", 11)]
    assert rows(diff(before, after))[0][:4] == ["10.00 us", "11.00 us", "+1.00 us", "+10.0%"]


@pytest.mark.parametrize(
    ("before", "after", "objection"),
    [
        ([timed("f", 100)], [timed("f", 105)], None),
        ([timed("f", 100)], [timed("f", 50)], None),
        ([timed("f", 100)], [timed("f", 106)], "f: +6.00% time"),
        ([timed("f", 100)], [timed("f", 100)] * 2, "f: +100.00% time"),
        ([timed("f", 900), timed("g", 10)], [timed("f", 800), timed("g", 11)], "g: +10.00% time"),
        ([timed("f", 100)], [timed("f", 100), timed("g", 4)], None),
        ([timed("f", 100)], [timed("f", 100), timed("g", 9)], "The whole: +9.00% time"),
        ([timed("f", 100)], [timed("f", 110, mode="sampled")], "f: +10.00% time"),
        ([functional("f", 100)], [functional("f", 104)], None),
        ([functional("f", 100)], [functional("f", 120)], "f: +20.00% instructions"),
        ([timed("f", 100)], [functional("f", 2)], "was timed"),
        ([timed("f", 100)], [], "No kernel ran"),
        ([timed("f", 100)], [timed("f", 1, status="faulted")], "1 call faulted"),
    ],
)
def test_the_gate(diff, before, after, objection):
    result = diff(before, after, "--fail-above", "5")
    assert result.exit_code == bool(objection)
    assert (objection or "the gate passes") in result.stderr


@pytest.mark.parametrize(
    ("description", "objection"),
    [
        ({"finished": False}, "did not finish"),
        ({"exit_status": 3}, "exited with status 3"),
        ({"kernels": 2}, "has 1 row, not 2"),
    ],
)
def test_an_incomplete_run_is_compared_but_fails_the_gate(diff, description, objection):
    runs = [timed("f", 100)], [timed("f", 10)]
    shown, gated = diff(*runs, **description), diff(*runs, "--fail-above", "5", **description)
    assert (shown.exit_code, gated.exit_code) == (0, 1)
    assert objection in shown.stdout and objection in gated.stderr


def test_the_details_say_what_changed_in_the_kernel_and_in_the_gpu(plain, tmp_path):
    simulate(tmp_path, "v_add_f32 v1, v0, v0\n" * 900, settings={"alu.basic_cycles": 8})
    text = wavetank("diff", plain, tmp_path, "--fail-above", "1", status=1).stdout
    assert "alu.basic_cycles 4 -> 8" in text
    assert re.search(r"\n  vector ALU instructions +1 +900  exact\n", text)
    assert re.search(r"\n  bound +launch overhead +\w[\w ]+  modelled\n", text)
    assert (
        "takes a percentage" in wavetank("diff", plain, plain, "--fail-above=nan", status=2).stderr
    )
