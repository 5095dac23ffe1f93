"""Scripts as their users start them: under `wavetank run`, and with `enable`."""

import re
import subprocess
import sys

import pytest

from tests.support.hip import EXAMPLES, REPOSITORY, run_command
from tests.support.reports import reports
from tests.support.results import kernel_rows
from wavetank.engine.code_cache import cache_directory

on_both_gpus = pytest.mark.parametrize("gpu", ["gfx90a", "gfx942"])


def python(*arguments, run=None, status=0, cwd=REPOSITORY):
    """Under `wavetank run`, if `run` has its options."""
    program = [sys.executable, *map(str, arguments)]
    command = program if run is None else run_command(*program, options=run)
    result = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8")
    assert result.returncode == status, result.stdout + result.stderr
    return result


def example(name, *arguments, gpu=None, options=()):
    """What it prints; without a GPU, on the CPU."""
    if gpu is None:
        return python(EXAMPLES / "ml" / name, *arguments, "--device", "cpu").stdout
    run = ["--gpu", gpu, "--no-cpu-fallback", *options]
    return python(EXAMPLES / "ml" / name, *arguments, run=run).stdout


def losses(output):
    found = [float(each) for each in re.findall(r"loss (\S+)", output)]
    assert found
    return found


@pytest.mark.parametrize(
    ("gpu", "paths"),
    [("gfx90a", ["."]), ("gfx942", ["test_triton.py", "test_models.py::test_mnist_batch"])],
)
def test_the_quick_tests_on_the_gpu(gpu, paths):
    folder = REPOSITORY / "tests" / "ml" / "on_gpu"
    python("-m", "pytest", "-m", "not ml", *paths, run=["--gpu", gpu], cwd=folder)


def test_a_timed_batch_has_cycles_and_an_operator_for_every_kernel(tmp_path):
    options = "--mode", "timing", "--set", "cu.count=20", "-d", tmp_path
    output = example("mnist.py", "train-batch", gpu="gfx90a", options=options)
    rows = kernel_rows(tmp_path)
    assert losses(output) == pytest.approx([2.3], abs=0.05)  # The logarithm of ten classes.
    assert all(int(row["cycles"]) > 0 and row["operator"].startswith("aten::") for row in rows)
    assert [row["operator"] for row in rows].count("aten::addmm") == 3


def test_triton_needs_no_home_that_can_be_written(monkeypatch, tmp_path):
    monkeypatch.delenv("TRITON_CACHE_DIR", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_directory().parent))
    monkeypatch.setenv("HOME", "/proc/self")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    script = REPOSITORY / "tests" / "checks" / "programs" / "planted.py"
    assert python(script, "twins", run=[]).stdout == "2000.0 256\n"
    assert not list(tmp_path.glob("wavetank-*"))


NOTEBOOK = """
import pytest, torch, wavetank.torch

assert not torch.cuda.is_available()
for _ in range(2):
    wavetank.torch.enable("mi300x", "timing", None, {"cu.count": 40}, directory="out",
                          cpu_fallback=False)
properties = torch.cuda.get_device_properties(0)
assert (properties.gcnArchName, properties.multi_processor_count) == ("gfx942", 40)
x = torch.ones(5, device="cuda")
assert x.tolist() == [1] * 5
with pytest.raises(RuntimeError, match="aten::histc would fall back"):
    x.histc()
with pytest.raises(Exception, match="has its GPU already"):
    wavetank.torch.enable("mi210")
"""


def test_one_call_does_the_same_in_a_notebook(tmp_path):
    python("-c", NOTEBOOK, cwd=tmp_path)
    [row] = kernel_rows(tmp_path / "out")
    assert (row["operator"], row["mode"]) == ("aten::fill_", "timing")


def test_fallbacks_are_named_at_the_end_or_forbidden():
    script = "import torch; x = torch.ones(4).cuda(); x.histc(); x.histc()"
    assert "fell back to the CPU (calls): aten::histc (2)" in python("-c", script, run=[]).stderr
    refused = python("-c", script, run=["--no-cpu-fallback"], status=1)
    assert "aten::histc would fall back to the CPU" in refused.stderr


@pytest.mark.ml
def test_another_version_may_use_the_cpu_and_is_refused_the_gpu(tmp_path):
    (tmp_path / "torch-2.9.1.dist-info").mkdir()
    (tmp_path / "torch-2.9.1.dist-info" / "METADATA").write_text("Name: torch\nVersion: 2.9.1\n")
    script = "import torch; print(torch.ones(2).sum().item()); torch.cuda.is_available()"
    result = python("-c", script, run=[], status=1, cwd=tmp_path)
    assert result.stdout == "2.0\n"
    assert "needs torch 2.13.0, and this Python's is 2.9.1" in result.stderr


@pytest.mark.ml
def test_a_gpu_that_triton_lacks_is_refused():
    result = python("-c", "import torch; torch.ones(1).cuda()", run=["--gpu", "vega64"], status=1)
    assert "this GPU is a gfx900" in result.stderr


@pytest.mark.ml
@on_both_gpus
@pytest.mark.parametrize("job", ["train", "train-on-cpu"])
def test_mnist_learns_and_predicts_as_the_cpu_does(gpu, job):
    output = example("mnist.py", job, gpu=gpu)
    assert float(re.search(r"accuracy on cuda: (.*)%", output)[1]) > 90
    assert "1000 of 1000 predictions" in output


@pytest.mark.ml
@on_both_gpus
def test_mnist_infers_a_batch(gpu):
    assert example("mnist.py", "infer-batch", gpu=gpu) == example("mnist.py", "infer-batch")


@pytest.mark.ml
@on_both_gpus
@pytest.mark.parametrize("flags", [[], ["--compile"]], ids=["eager", "compiled"])
def test_a_timed_gpt_trains_and_writes_as_the_cpu_does(gpu, flags, tmp_path):
    options = "--mode", "timing", "-d", tmp_path
    output, wanted = example("nanogpt.py", *flags, gpu=gpu, options=options), example("nanogpt.py")
    assert losses(output) == pytest.approx(losses(wanted), abs=1.5e-4)  # It prints four places.
    assert output.splitlines()[-1] == wanted.splitlines()[-1]
    rows = kernel_rows(tmp_path)
    assert all(int(row["cycles"]) > 0 and row["operator"] for row in rows)
    assert any(row["operator"] == "torch.compile" for row in rows) == bool(flags)


@pytest.mark.ml
@on_both_gpus
def test_distilgpt2_writes_the_cpus_tokens(gpu):
    assert example("distilgpt2.py", gpu=gpu) == example("distilgpt2.py")


@pytest.mark.ml
@on_both_gpus
def test_the_tuning_loop_reports_the_times_of_single_launches(gpu, tmp_path):
    output = example("tune_matmul.py", 128, gpu=gpu, options=["--mode", "timing", "-d", tmp_path])
    rows = kernel_rows(tmp_path)
    assert [row["operator"] for row in rows] == ["triton.jit"] * 4
    printed = [float(each) * 1000 for each in re.findall(r"(\S+) us", output)]
    assert printed == pytest.approx([float(row["duration_ns"]) for row in rows[:3]], abs=6)
    listing = reports(tmp_path)["matmul_kernel"].listing
    assert "total = tl.dot(left, right, total)" in [
        listing.source_line(it).strip() for it in listing.lines
    ]
