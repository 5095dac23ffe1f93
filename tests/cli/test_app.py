"""The command as a whole, and `gpus` and `doctor`."""

import re
import subprocess
import sys
import tomllib

import pytest
from typer.testing import CliRunner

from tests.support.command import wavetank
from tests.support.hip import REPOSITORY
from wavetank.binary import rocm
from wavetank.cli import app as command_line
from wavetank.cli import gpus


def test_help_lists_the_commands():
    commands = wavetank("--help").stdout.partition("Commands:")[2]
    assert re.findall(r"^  ([\w-]+)", commands, re.MULTILINE) == [
        "run",
        "replay",
        "sweep",
        "gem5",
        "report",
        "diff",
        "inspect",
        "gpus",
        "pager",
        "doctor",
        "setup-rocm",
        "setup-guest",
    ]


def test_version_as_a_module():
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    output = subprocess.check_output([sys.executable, "-m", "wavetank", "--version"], text=True)
    assert output == f"wavetank {version}\n"


def test_starting_imports_no_heavy_library():
    script = "import sys, wavetank.cli.gem5.simulating; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"numpy", "llvmlite", "rich", "zstandard"}.isdisjoint(modules)


def test_a_misspelt_command_is_a_usage_error():
    result = wavetank("inspcet", status=2)
    assert (result.stdout, "'inspect'" in result.stderr) == ("", True)


def test_an_internal_error_is_not_taken_for_the_programs(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["wavetank", "gpus"])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(gpus, "preset_names", lambda: 1 / 0)
    with pytest.raises(SystemExit, match="125"):
        command_line.main()
    assert "ZeroDivisionError" in capsys.readouterr().err


def test_gpus_lists_the_presets():
    rows = [line.split() for line in wavetank("gpus").stdout.splitlines()[1:]]
    assert len(rows) == 8
    assert rows[4][:6] == ["mi210", "gfx90a", "104", "1700", "8MiB", "64GiB"]


def test_a_printed_gpu_can_be_edited_and_read_in_any_locale(tmp_path):
    text = wavetank("gpus", "mi100").stdout.replace("count = 120", "count = 7")
    path = tmp_path / "mine.toml"
    path.write_text(text.replace('"mi100"', '"Zoë"'), encoding="utf-8")
    printed = tomllib.loads(
        wavetank("gpus", path, environment={"PYTHONIOENCODING": "ascii"}).stdout
    )
    assert (printed["name"], printed["target"], printed["cu"]["count"]) == ("Zoë", "gfx908", 7)


def test_an_unknown_gpu_is_quoted_as_typed():
    result = wavetank("gpus", "[b]mi210", status=2)
    assert result.stderr.startswith("wavetank: unknown GPU '[b]mi210'; did you mean mi210?")


def test_doctor_tries_the_simulated_gpu():
    report = wavetank("doctor").stdout
    for part in ("HSA runtime", "HIP runtime", "hipcc", "simulated GPU"):
        assert re.search(rf"^{part} +ok", report, re.MULTILINE)


def test_doctor_says_how_to_get_rocm(monkeypatch, tmp_path):
    for name in ("PATH", "LD_LIBRARY_PATH", "ROCM_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(rocm, "_cached_libraries", list)
    result = CliRunner().invoke(command_line.app, ["doctor"])
    assert result.exit_code == 1
    assert re.search(r"^HSA runtime +missing", result.stdout, re.MULTILINE)
    assert result.stdout.count("apt-get install hipcc") == 1
