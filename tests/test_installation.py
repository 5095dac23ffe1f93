"""Installing wavetank with pip, and Debian's packages with the script."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import binaries
from tests.support.binaries import tool
from tests.support.hip import REPOSITORY
from wavetank.torch.versions import VERSIONS


def test_pip_install_gives_a_working_command(tmp_path):
    checkout, prefix = tmp_path / "checkout", tmp_path / "environment"
    built = shutil.ignore_patterns("*.so", "*.egg-info", "__pycache__")
    for folder in ("src", "native"):
        shutil.copytree(REPOSITORY / folder, checkout / folder, ignore=built)
    for path in filter(Path.is_file, REPOSITORY.iterdir()):
        shutil.copy(path, checkout)
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    tool(*pip, "wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", tmp_path, checkout)
    shutil.rmtree(checkout)
    venv.create(prefix, symlinks=True)
    [wheel] = tmp_path.glob("*.whl")
    tool(*pip, "--python", prefix / "bin" / "python", "install", "--no-deps", "--no-compile", wheel)
    # The dependencies are borrowed. The editable wavetank beside them does not come along.
    [packages] = prefix.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    location = tool(prefix / "bin" / "python", "-c", "import wavetank; print(wavetank.__file__)")
    assert location.startswith(str(prefix))
    command = prefix / "bin" / "wavetank"
    assert "gfx906" in tool(command, "run", "--gpu", "radeon-vii", "--", "rocminfo")
    assert "s_endpgm" in tool(command, "inspect", "--disassemble", binaries.code_object("gfx90a"))


@pytest.fixture
def install_packages(tmp_path):
    """Runs the script on a mock machine that has only `make`. Returns its words and its calls."""
    log = tmp_path / "log"
    log.touch()
    for name in ("env", "grep"):
        (tmp_path / name).symlink_to(shutil.which(name))

    def run(*packages, user, sudo=True):
        mocks = {
            "id": f"echo {user}",
            "dpkg-query": '[ "$3" = make ] && echo installed',
            "apt-get": f'echo "apt-get $*" >> {log}',
        } | ({"sudo": f'printf "sudo " >> {log}; "$@"'} if sudo else {})
        for name, body in mocks.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
            (tmp_path / name).chmod(0o755)
        command = [REPOSITORY / "scripts" / "install-packages", *packages]
        result = subprocess.run(command, env={"PATH": tmp_path}, capture_output=True, text=True)
        return result, log.read_text().splitlines()

    return run


@pytest.mark.parametrize(("user", "prefix"), [(0, "apt-get"), (1000, "sudo apt-get")])
def test_only_missing_packages_are_installed(install_packages, user, prefix):
    result, (update, install) = install_packages("make", "hipcc", user=user)
    assert result.stdout == f"Installing with {prefix}: hipcc\n"
    assert update.startswith(f"{prefix} update")
    assert install.startswith(f"{prefix} install") and install.endswith(" hipcc")
    assert "make" not in install


def test_nothing_is_done_when_nothing_is_missing(install_packages):
    result, calls = install_packages("make", user=1000)
    assert (result.returncode, result.stdout, calls) == (0, "", [])


def test_without_sudo_the_command_for_root_is_given(install_packages):
    result, calls = install_packages("hipcc", user=1000, sudo=False)
    assert (result.returncode, calls) == (1, [])
    assert "As root, run: apt-get install hipcc" in result.stderr


@pytest.mark.parametrize("has_mirror", [True, False])
def test_pytorch_is_only_ever_asked_for_as_the_cpu_build(tmp_path, has_mirror):
    pip, log = tmp_path / "pip", tmp_path / "log"
    lacking = f'[ "$(wc -l < {log})" -gt 1 ]'
    pip.write_text(f'#!/bin/sh\necho "$*" >> {log}\n{"" if has_mirror else lacking}\n')
    pip.chmod(0o755)
    tool(REPOSITORY / "scripts" / "install-pytorch", pip)
    calls = log.read_text().splitlines()
    assert all(f"torch=={VERSIONS['torch']}+cpu" in call for call in calls)
    assert calls[-1].endswith(f"triton=={VERSIONS['triton']}")
    assert any("download.pytorch.org" in call for call in calls) != has_mirror
