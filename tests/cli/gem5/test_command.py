"""gem5's command lines, as typed."""

import json
import shutil

import pytest

from tests.support import hip
from tests.support.command import wavetank
from tests.support.results import dumps, kernel_rows, total
from wavetank.config import load_gpu

ECHO = '#!/bin/sh\nprintf "[%s]" "$@" "$GREETING"\necho complaint >&2\n'


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def square(tmp_path):
    shutil.copy(hip.compile_hip(hip.EXAMPLES / "square.hip"), tmp_path / "square")


def script(path, text, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


def gem5(text, *more, status=0):
    return wavetank("gem5", *text.split(), *more, status=status)


def test_apu_se(tmp_path, square):
    result = gem5("configs/example/apu_se.py -n 3 -c square --num-compute-units=20")
    assert "PASSED" in result.stdout
    assert "no code for gfx902" in result.stderr and "1 kernel took" in result.stderr
    (row,), (dump,) = kernel_rows(tmp_path / "m5out"), dumps(tmp_path / "m5out/stats.txt")
    assert total(dump, r"system\.cpu3\.CUs[01]\d\.numInstrExecuted") == int(
        row["wave_instructions"]
    )
    assert dump["system.cpu3.CUs19.completedWfs"] > 0
    # 4 MB cannot come faster than one channel of DDR3-1600 gives them, at 12.8 GB/s.
    assert dump["system.cpu3.shaderActiveTicks"] > 4e6 / 12.8 * 1000


def test_mi200(tmp_path, square):
    result = gem5("-d out configs/example/gpufs/mi200.py --kernel no --disk-image no --app square")
    assert "Running on gfx90a" in result.stdout and "PASSED" in result.stdout
    assert (tmp_path / "out/system.pc.com_1.device").read_text() == result.stdout
    assert "ignoring --kernel, --disk-image" in result.stderr
    assert dumps(tmp_path / "out/stats.txt")[0]["system.cpu1.CUs3.vALUInsts"] > 0


def test_an_app_need_not_be_executable(tmp_path):
    script(tmp_path / "app.sh", f"{ECHO}exit 3", mode=0o644)
    result = gem5("-d./here mi300.py -a app.sh --opts", "-h 'b c'", status=3)
    assert result.stdout == "[-h][b c][]complaint\n"
    gpu = load_gpu(tmp_path / "here/config.toml")
    assert (gpu.target, gpu.cu.count, gpu.dies) == ("gfx942", 40, 1)


def test_the_programs_arguments_environment_and_streams(tmp_path):
    script(tmp_path / "suite/echo/echo", f'{ECHO}cat\necho "$LD_PRELOAD"')
    (tmp_path / "en v").write_bytes(
        b"# Ours\r\nGREETING=it's $HOME\r\n\r\nLD_PRELOAD=libm.so.6\r\n"
    )
    (tmp_path / "in").write_text("input\n")
    line = "--stats-file=s.txt apu_se.py --benchmark-root=suite -c echo --gfx-version=gfx908 -i in"
    result = gem5(line, "-o", "-a b", "-e", "en v", "--output=o ut", "--errout=err")
    assert (result.stdout, "complaint" in result.stderr) == ("", False)
    output = (tmp_path / "m5out/o ut").read_text()
    assert output.startswith("[-a][b][it's $HOME]input\nlibm.so.6:") and "_shim" in output
    assert (tmp_path / "m5out/err").read_text() == "complaint\n"
    run = json.loads((tmp_path / "m5out/run.json").read_text())
    assert (run["command"], run["target"]) == (["suite/echo/echo", "-a", "b"], "gfx908")
    assert dumps(tmp_path / "m5out/s.txt")[0]["simTicks"] == 0


def test_redirecting_everything(tmp_path):
    script(tmp_path / "echo", ECHO)
    script(tmp_path / "m5out/simout.txt", "earlier")
    result = gem5("-r apu_se.py -c echo")
    assert (result.stdout, result.stderr) == ("", "")
    assert (
        (tmp_path / "m5out/simout.txt").read_text().startswith("[]complaint\nwavetank: no kernel")
    )


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("apu_se.py", 2, "name one with -c"),
        ("apu_se.py -c missing", 125, "cannot find ./missing"),
        ("apu_se.py -c /bin/true -i missing", 125, "--input: cannot read missing"),
        ("apu_se.py -c /bin/true --output=./stats.txt", 2, "two different things"),
        ("--stats-file=h5://s apu_se.py -c /bin/true", 2, "plain text file"),
    ],
)
def test_nothing_is_written_after_a_refusal(tmp_path, text, status, message):
    assert message in gem5(text, status=status).stderr
    assert not any(tmp_path.iterdir())


def test_a_scripts_help():
    assert "in place of gem5.opt" in gem5("apu_se.py --help").stdout
