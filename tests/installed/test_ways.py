"""Each package, by each installer, on the oldest and the newest Python that is declared."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import hip
from tests.support.binaries import tool
from wavetank.torch.versions import VERSIONS

pytestmark = pytest.mark.timeout(1800)

DECLARED = re.findall(r"Python :: (3\.\d+)", (hip.REPOSITORY / "pyproject.toml").read_text())
UV = Path(sys.executable).with_name("uv")
TRITON_SCRIPT = """
import torch, triton, triton.language as tl

@triton.jit
def double(data):
    place = data + tl.arange(0, 64)
    tl.store(place, 2 * tl.load(place))

data = torch.arange(64.0, device="cuda")
print(double[(1,)](data).metadata.target.arch, data.sum().item())
"""


@pytest.fixture(scope="session")
def packages(tmp_path_factory):
    """Made of the last commit. The wheel is built from the sdist, and the clone is then removed."""
    folder = tmp_path_factory.mktemp("packages")
    tool("git", "clone", "--quiet", hip.REPOSITORY, folder / "clone")
    tool(sys.executable, "-m", "build", "--outdir", folder, folder / "clone")
    shutil.rmtree(folder / "clone")
    [wheel], [sdist] = folder.glob("*.whl"), folder.glob("*.tar.gz")
    return {"wheel": wheel, "sdist": sdist, "git": f"git+{hip.REPOSITORY.as_uri()}"}


@pytest.fixture(scope="session", params=[DECLARED[0], DECLARED[-1]])
def python(request):
    found = shutil.which(f"python{request.param}")
    assert found, f"python{request.param} must be on PATH; `uv python install` is one way to get it"
    return found


@pytest.fixture(scope="session")
def frameworks(python, tmp_path_factory):
    """A folder with PyTorch and Triton. They take gigabytes, so all installations borrow them."""
    prefix = tmp_path_factory.mktemp("frameworks")
    tool(python, "-m", "venv", prefix)
    pip = prefix / "bin" / "pip"
    if subprocess.run([hip.REPOSITORY / "scripts" / "install-pytorch", pip]).returncode:
        tool(pip, "install", "--no-compile", *(f"{name}=={it}" for name, it in VERSIONS.items()))
    yield next(prefix.glob("lib/*/site-packages"))
    shutil.rmtree(prefix)


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("package", ["wheel", "sdist", "git"])
def test_it_runs_hip_and_triton(python, package, installer, packages, frameworks, tmp_path):
    prefix = tmp_path / "an environment"
    own_python, command = prefix / "bin" / "python", prefix / "bin" / "wavetank"
    if installer == "pip":
        tool(python, "-m", "venv", prefix)
        tool(own_python, "-m", "pip", "install", "--no-compile", packages[package])
    else:
        tool(UV, "venv", "--python", python, prefix)
        tool(UV, "pip", "install", "--python", own_python, packages[package])

    def output(*words):
        environment = {name: it for name, it in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.check_output(words, cwd=tmp_path, env=environment, text=True)

    location = output(own_python, "-c", "import wavetank; print(wavetank.__file__)")
    assert location.startswith(str(prefix))
    square = hip.compile_hip(hip.EXAMPLES / "square.hip")
    assert "PASSED" in output(command, "run", "--", square)
    assert "PASSED" in output(command, "run", "--mode", "timing", "--trace", "ctf", "--", square)
    assert "square" in output(command, "report", "wavetank-out", "--html", "report.html")

    next(prefix.glob("lib/*/site-packages")).joinpath("frameworks.pth").write_text(str(frameworks))
    (tmp_path / "double.py").write_text(TRITON_SCRIPT)
    assert output(command, "run", "--", own_python, "double.py") == f"gfx90a {64.0 * 63}\n"
