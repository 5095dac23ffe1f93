#!/usr/bin/env python3
"""Unpack another Debian release's ROCm into a folder, beside whatever the machine has.

Needs no root and changes nothing outside the folder. FOLDER/bin/hipcc builds programs that carry
the paths of the folder's own C library and ROCm, so they start like any other program.
"""

import argparse
import json
import shlex
import shutil
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from wavetank.debian import LIBRARIES, LOADER, Archive, SetupError, find_mirror, run, unpack

COMPILER_PACKAGES = ("hipcc", "libamdhip64-dev", "rocminfo", "patchelf")
DEFAULT_PARENT = Path(__file__).resolve().parent.parent / "build" / "rocm"


@dataclass(frozen=True)
class Stack:
    """Debian packages and the suites that they come from, the preferred suite last."""

    suites: tuple[str, ...]
    packages: tuple[str, ...]
    size: str


STACKS = {
    "gfx942": Stack(("trixie",), COMPILER_PACKAGES, "1 GB"),
    "newest": Stack(
        ("sid", "experimental"),
        (
            *COMPILER_PACKAGES,
            "librocblas-dev",
            "libmiopen-dev",
            "librocrand-dev",
            "librocfft-dev",
            "librocsparse-dev",
            "rocm-opencl-icd",
            "ocl-icd-opencl-dev",
            # The rest are for JAX, CuPy and amdsmi.
            "libhipblas-dev",
            "libhipblaslt1",
            "libhipcub-dev",
            "libhipfft0",
            "libhiprand-dev",
            "libhipsolver1",
            "libhipsparse4",
            "librccl1",
            "librocm-smi64-7",
            "librocprofiler-register-0",
            "librocthrust-dev",
            "libroctx64-4",
            "amd-smi",
        ),
        "6 GB",
    ),
}


def find_llvm(root: Path) -> tuple[Path, Path]:
    """Return the LLVM installation that has ROCm's device libraries, and their folder."""
    for library in root.glob("usr/lib/llvm-*/lib/clang/*/amdgcn/bitcode/ocml.bc"):
        return library.parents[5], library.parent
    raise SetupError("the packages hold no ROCm device libraries: Debian's layout has changed")


def elf_files(paths: list[Path]) -> list[Path]:
    """Return those of the paths that are ELF files, each once."""
    found = []
    for path in sorted({path.resolve() for path in paths if path.is_file()}):
        with path.open("rb") as file:
            if file.read(4) == b"\x7fELF":
                found.append(path)
    return found


def relocate(root: Path, llvm: Path) -> None:
    """Make the tools use the loader and the libraries under root."""
    patchelf = (root / LOADER, "--library-path", root / LIBRARIES, root / "usr/bin/patchelf")
    # A library with a search path of its own ignores the program's, and would find the machine's.
    for library in elf_files([*(root / LIBRARIES).glob("lib*.so*"), *llvm.glob("lib/lib*.so*")]):
        if run(*patchelf, "--print-rpath", library).strip():
            run(*patchelf, "--remove-rpath", library)
    tools = [*llvm.glob("bin/*"), *root.glob("usr/bin/hip*"), root / "usr/bin/rocminfo"]
    for tool in elf_files(tools):
        run(*patchelf, "--set-interpreter", root / LOADER, tool)
        run(*patchelf, "--force-rpath", "--set-rpath", f"{root / LIBRARIES}:{llvm}/lib", tool)


def configure_clang(root: Path, llvm: Path, device_libraries: Path) -> None:
    """Give clang default options that compile against root and link programs to it."""
    options = (
        f"--sysroot={root}",
        f"--rocm-path={root}/usr",
        f"--rocm-device-lib-path={device_libraries}",
        "-fuse-ld=lld",
        f"-Wl,--dynamic-linker={root / LOADER}",
        f"-Wl,--disable-new-dtags,-rpath,{root / LIBRARIES}",
    )
    for driver in ("clang", "clang++"):
        (llvm / "bin" / f"{driver}.cfg").write_text("\n".join(options) + "\n")


def link_hip(folder: Path, root: Path) -> None:
    """Make the folder a HIP_PATH.

    hipcc searches HIP_PATH/include first, where the C library's headers would hide C++'s.
    """
    (folder / "include").mkdir()
    (folder / "include/hip").symlink_to(root / "usr/include/hip")
    (folder / "lib").symlink_to(root / LIBRARIES)
    (folder / "share").symlink_to(root / "usr/share")


def write_commands(folder: Path, root: Path, llvm: Path) -> None:
    """Write FOLDER/bin, and `with-rocm`, which points run-time compilers and OpenCL at root."""
    variables = {
        "HIP_PLATFORM": "amd",
        "ROCM_PATH": root / "usr",
        "HIP_PATH": folder,
        "HIP_CLANG_PATH": llvm / "bin",
        "LLVM_PATH": llvm,
        "OCL_ICD_VENDORS": root / "etc/OpenCL/vendors",
        "MIOPEN_DEBUG_GCN_ASM_KERNELS": 0,  # Debian leaves MIOpen's assembly kernels out.
    }
    exports = "".join(f"export {name}={value}\n" for name, value in variables.items())
    commands = folder / "bin"
    commands.mkdir()
    scripts = {
        "with-rocm": f'{exports}exec "$@"',
        "hipcc": f'exec {commands}/with-rocm {root}/usr/bin/hipcc "$@"',
    }
    for name, script in scripts.items():
        (commands / name).write_text(f"#!/bin/sh\n{script}\n")
        (commands / name).chmod(0o755)
    (commands / "rocminfo").symlink_to(root / "usr/bin/rocminfo")


def set_up(stack: Stack, folder: Path, mirror: str | None) -> None:
    """Build the stack in folder, unless it is already there."""
    if shlex.quote(str(folder)) != str(folder) or {":", ","} & set(str(folder)):
        raise SetupError(f"hipcc and the loader cannot use the path {folder}: choose a plainer one")
    stamp = folder / "wavetank-stack.json"
    wanted = json.dumps({**asdict(stack), "folder": str(folder)})
    if stamp.exists():
        if stamp.read_text() == wanted:
            return
        shutil.rmtree(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise SetupError(f"{folder} holds other files: choose a new or empty folder")
    mirror = mirror or find_mirror()
    print(f"Unpacking Debian {stack.suites[-1]}'s {', '.join(stack.packages)}", file=sys.stderr)
    print(f"into {folder} (about {stack.size})", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    stamp.touch()  # An empty stamp marks the folder as ours, and as unfinished.
    root = folder / "root"
    with tempfile.TemporaryDirectory(dir=folder) as state:
        archive = Archive(stack.suites, mirror, Path(state))
        archive.download(*stack.packages)
        unpack(archive.downloads, root)
    llvm, device_libraries = find_llvm(root)
    relocate(root, llvm)
    configure_clang(root, llvm, device_libraries)
    link_hip(folder, root)
    write_commands(folder, root, llvm)
    stamp.write_text(wanted)


def main() -> None:
    """Set up the stack that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "stack",
        choices=STACKS,
        help="gfx942: Debian 13's compiler and runtime; newest: Debian's latest, with libraries",
    )
    parser.add_argument("folder", nargs="?", type=Path, help="default: build/rocm/STACK")
    parser.add_argument("--mirror", help="a Debian mirror; default: the one that apt uses")
    options = parser.parse_args()
    folder = (options.folder or DEFAULT_PARENT / options.stack).resolve()
    try:
        set_up(STACKS[options.stack], folder, options.mirror)
    except (SetupError, OSError) as error:
        sys.exit(f"{parser.prog}: {error}")
    print(f"Compile with {folder}/bin/hipcc", file=sys.stderr)


if __name__ == "__main__":
    main()
