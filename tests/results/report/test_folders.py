"""Reports of runs that were not timed, or only in part, and of folders that are incomplete."""

import json
import shutil

import pytest
from typer.testing import CliRunner

from tests.support.command import wavetank
from tests.support.reports import reports, simulate, variant
from wavetank.cli.app import app
from wavetank.errors import WavetankError

FUNCTIONAL = {"mode": "functional"}


def report(folder, *options):
    """The text, after the page has been written too."""
    arguments = ["report", str(folder), "--html", str(folder / "page.html"), *options]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0
    return result.stdout


def test_without_debugging_information_the_instruction_is_named(tmp_path):
    body = "s_load_dwordx2 s[4:5], s[0:1], 0\nv_mov_b32 v1, 0\ns_waitcnt 0\n"
    body += "s_mov_b32 s6, 200\n1: global_load_dword v1, v1, s[4:5]\ns_waitcnt 0\n"
    body += "s_sub_u32 s6, s6, 1\ns_cbranch_scc0 1b"
    text = report(simulate(tmp_path, body))
    assert "Bound by memory latency" in text and "the instruction at +0x18 has" in text
    assert "global_load_dword v1, v1, s[4:5]" in text and "Compile with -g" in text


def test_a_functional_run_has_counts_and_no_time(plain, tmp_path):
    text = report(variant(plain, tmp_path / "run", [FUNCTIONAL | {"wave_instructions": 617}] * 2))
    assert "1,234" in text and "run with --mode timing" in text
    assert " us" not in text and "Bound" not in text


def test_functional_calls_have_no_time_and_sampled_ones_have_an_error(plain, tmp_path):
    timed = {"duration_ns": 2000, "cycles": 3400}
    sampled = timed | {"mode": "sampled", "cycles_error": 340}
    text = report(variant(plain, tmp_path / "run", [FUNCTIONAL, timed, sampled]))
    assert "4.00 us +-5.0%" in text and "2 of 3" in text
    assert "1 call ran functionally" in text and "counters of 1 call." in text
    assert "counts" in text.partition("estimated by sampling")[2]


def test_calls_with_another_bound_are_pointed_out(plain, tmp_path):
    long = {"duration_ns": 10_000, "cycles": 17_000, "valu_busy_cycles": 15_000}
    short = {"duration_ns": 1000, "cycles": 1700}
    [kernel] = reports(variant(plain, tmp_path / "run", [long, *[short] * 6])).values()
    assert (
        kernel.verdict.sentence.startswith("Bound by vector compute")
        and "88%" in kernel.verdict.sentence
    )
    assert "38% of its time is in 6 calls bound by launch overhead." in kernel.verdict.remarks


def test_a_killed_run_is_reported_as_far_as_it_got(plain, tmp_path):
    folder = variant(plain, tmp_path / "run", [{}] * 3, finished=False, kernels=None)
    (folder / "kernels.csv").write_bytes((folder / "kernels.csv").read_bytes()[:-30])
    (folder / "profile.zip").unlink()
    text = report(folder)
    assert "2 calls of 1 kernel" in text and "did not finish" in text
    assert "profile.zip is missing" in text and "Bound by launch overhead" in text
    (folder / "profile.zip").write_bytes((plain / "profile.zip").read_bytes()[:-30])
    assert "profile.zip is damaged" in report(folder)
    (folder / "kernels.csv").unlink()
    assert "No kernel ran" in report(folder)


def test_a_folder_is_read_after_its_policy_has_gone(tmp_path):
    folder = tmp_path / "run"
    simulate(folder, "")
    config = folder / "config.toml"
    gone = json.dumps(str(tmp_path / "gone.py"))
    config.write_text(config.read_text().replace('counter = "none"', f"counter = {gone}"))
    assert gone in config.read_text() and "Bound by" in report(folder)


@pytest.mark.parametrize(
    ("file", "content", "complaint"),
    [
        ("run.json", "{", "run.json is damaged"),
        ("run.json", '{"format_version": 9}', "is of format 9"),
        ("config.toml", "target = 3", "config.toml is damaged"),
        ("kernels.csv", "a,b\n1,2\n", "has no column index"),
        ("timeline.bin", "nonsense", "timeline.bin is damaged"),
    ],
)
def test_a_damaged_file_is_named(plain, tmp_path, file, content, complaint):
    folder = shutil.copytree(plain, tmp_path / "run")
    (folder / file).write_text(content)
    with pytest.raises(WavetankError, match=complaint):
        report(folder)


def test_a_cell_that_is_no_count_is_refused(plain, tmp_path):
    for number, cell in enumerate(["many", "nan", "-1"]):
        with pytest.raises(WavetankError, match=r"kernels\.csv is damaged"):
            report(variant(plain, tmp_path / str(number), [{"cycles": cell}]))


def test_wrong_arguments(plain, tmp_path):
    assert "is not a results folder" in wavetank("report", tmp_path, status=2).stderr
    assert "has a match" in wavetank("report", plain, "--kernel", "other", status=2).stderr
    assert (
        "cannot write the page" in wavetank("report", plain, "--html", tmp_path, status=125).stderr
    )
