"""The installed ROCm: where its libraries are, and which targets it knows."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from wavetank.binary.reading import map_file

HSA_RUNTIME = "libhsa-runtime64.so"
HIP_RUNTIME = "libamdhip64.so"
HOW_TO_INSTALL = "sudo apt-get install hipcc rocminfo libamdhip64-dev g++"
HOW_TO_UNPACK = 'eval "$(wavetank setup-rocm)"'

_TARGET_NAME = re.compile(rb"gfx9(?:[0-9][0-9a-f]|(?:-[0-9])?-generic)")


def known_targets(hsa_runtime: Path) -> set[str]:
    """The gfx9 targets that a build of the HSA runtime names in its table of instruction sets.

    The runtime cannot be asked: it answers only once it has found a GPU that it knows.
    """
    return {name.decode() for name in _TARGET_NAME.findall(map_file(hsa_runtime))}


def find_library(name: str) -> Path | None:
    """A ROCm library of any version: where hipcc's programs would look, then in ROCm's folder."""
    searched = [folder for folder in os.environ.get("LD_LIBRARY_PATH", "").split(":") if folder]
    if compiler := shutil.which("hipcc"):
        searched.append(str(Path(compiler).parents[1] / "lib"))
    candidates = [
        *(path for folder in searched for path in sorted(Path(folder).glob(f"{name}.*"))),
        *(path for path in _cached_libraries() if path.name.startswith(f"{name}.")),
        *sorted((_rocm_folder() / "lib").glob(f"{name}.*")),
    ]
    return next((path for path in candidates if path.is_file()), None)


def find_tool(name: str) -> Path | None:
    """A ROCm command, on the PATH or in ROCm's own folder."""
    found = shutil.which(name) or shutil.which(name, path=_rocm_folder() / "bin")
    return Path(found) if found else None


def _rocm_folder() -> Path:
    return Path(os.environ.get("ROCM_PATH", "/opt/rocm"))


def _cached_libraries() -> list[Path]:
    try:
        listing = subprocess.run(["/sbin/ldconfig", "--print-cache"], capture_output=True).stdout
    except OSError:
        return []
    return [Path(path) for path in re.findall(r" => (.+)", os.fsdecode(listing))]
