#!/usr/bin/env python3
"""Make a Python environment with JAX, CuPy and amdsmi that runs on the `newest` ROCm stack.

FOLDER/bin/python is this Python, started by the stack's loader so that it loads the stack's ROCm
and C library. The programs that it starts are not affected.
"""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from rocm_stack import PARENT, say

from wavetank.debian.archive import LIBRARIES, LOADER, SetupError, run
from wavetank.debian.rocm import STACKS, find_llvm, set_up

REQUIREMENTS = (
    "cupy-rocm-7-0==14.2.0",
    "jax==0.9.2",
    "jax-rocm7-pjrt==0.9.2",
    "jax-rocm7-plugin==0.9.2",
)


@dataclass(frozen=True)
class StandIn:
    """A library that the wheels link to and the stack lacks. Its functions report an error."""

    name: str
    function_prefix: str = ""


STAND_INS = (
    StandIn("libhipsparselt.so.0"),
    StandIn("librocm-core.so.1"),
    StandIn("librocm_smi64.so.1"),
    StandIn("librocprofiler-sdk-attach.so.1"),
    StandIn("librocprofiler-sdk-rocpd.so.1"),
    StandIn("librocprofiler-sdk-roctx.so.1"),
    StandIn("librocprofiler-sdk.so.1", "rocprofiler_"),
    StandIn("libroctracer64.so.4", "roctracer_"),
)


def install_packages(environment: Path, root: Path) -> Path:
    """Return the folder that holds the packages."""
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/pip", "install", "--disable-pip-version-check", *REQUIREMENTS)
    (packages,) = environment.glob("lib/python*/site-packages")
    (packages / "amdsmi").symlink_to(root / "usr/lib/python3/dist-packages/amdsmi")
    return packages


def build_stand_ins(folder: Path, packages: Path) -> None:
    """Define each function that the packages' libraries take from a missing one."""
    folder.mkdir()
    listing = run("nm", "--dynamic", "--undefined-only", "-j", *packages.glob("[cj]*/**/*.so"))
    for stand_in in STAND_INS:
        source, versions = folder / f"{stand_in.name}.c", folder / f"{stand_in.name}.map"
        prefix = stand_in.function_prefix
        symbols = [
            s.partition("@") for s in set(listing.split()) if prefix and s.startswith(prefix)
        ]
        source.write_text("".join(f"int {name}(void) {{ return 1; }}\n" for name, _, _ in symbols))
        version = next((version for _, _, version in symbols), "")
        versions.write_text(f"{version} {{ global: *; }};\n")
        options = f"-Wl,-soname,{stand_in.name},--version-script,{versions}"
        run("gcc", "-shared", "-fPIC", options, source, "-o", folder / stand_in.name)


def lay_out_rocm(folder: Path, stack: Path) -> None:
    """Link the stack's parts together as in AMD's /opt/rocm, where the frameworks expect them."""
    root = stack / "root"
    llvm, device_libraries = find_llvm(root)
    folder.mkdir()
    parts = {
        "amdgcn": device_libraries.parent,
        "bin": stack / "bin",
        "include": root / "usr/include",
        "lib": root / LIBRARIES,
        "llvm": llvm,
    }
    for name, target in parts.items():
        (folder / name).symlink_to(target)


def write_command(folder: Path, stack: Path) -> None:
    root, rocm = stack / "root", folder / "rocm"
    command = folder / "bin/python"
    command.parent.mkdir()
    command.write_text(
        "#!/bin/sh\n"
        f"exec {stack}/bin/with-rocm env ROCM_PATH={rocm} ROCM_HOME={rocm} "
        f'PATH="{stack}/bin:$PATH" \\\n'
        f"    {root / LOADER} --library-path {root / LIBRARIES}:{folder}/stand-ins \\\n"
        f'    {folder}/environment/bin/python "$@"\n'
    )
    command.chmod(0o755)


def set_up_python(folder: Path, stack: Path) -> None:
    """Build the environment in folder, unless it is already there."""
    stamp = folder / "wavetank-python.json"
    wanted = json.dumps([sys.version, str(stack), Path(__file__).read_text()])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    shutil.rmtree(folder, ignore_errors=True)
    print(f"Installing {', '.join(REQUIREMENTS)} into {folder} (about 2 GB)", file=sys.stderr)
    packages = install_packages(folder / "environment", stack / "root")
    build_stand_ins(folder / "stand-ins", packages)
    lay_out_rocm(folder / "rocm", stack)
    write_command(folder, stack)
    stamp.write_text(wanted)


def main() -> None:
    """Set up the stack, and the environment inside it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", nargs="?", type=Path, help="default: build/rocm/newest")
    stack = (parser.parse_args().stack or PARENT / "newest").resolve()
    try:
        set_up(STACKS["newest"], stack, None, say)
        set_up_python(stack / "python", stack)
    except (SetupError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"Run scripts with {stack}/python/bin/python", file=sys.stderr)


if __name__ == "__main__":
    main()
