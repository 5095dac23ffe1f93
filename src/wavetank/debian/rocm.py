"""Unpacks a Debian release's ROCm into a folder, beside whatever the machine has.

FOLDER/bin/hipcc builds programs that carry the paths of the folder's own C library and ROCm, so
they start like any other program.
"""

import fcntl
import json
import shlex
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from wavetank.debian.archive import LIBRARIES, LOADER, Archive, SetupError, find_mirror, run, unpack

COMPILER_PACKAGES = ("hipcc", "libamdhip64-dev", "rocminfo", "patchelf")
#: It says what the folder holds. While it is empty, the folder is ours and unfinished.
_STAMP = "wavetank-stack.json"
#: The loader splits its search path at a colon, clang its linker's options at a comma, and hipcc
#: gives paths to a shell in double quotes.
_UNUSABLE = frozenset(':,"$`\\\n')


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


def _elf_files(paths: list[Path]) -> list[Path]:
    """Return those of the paths that are ELF files, each once."""
    found = []
    for path in sorted({path.resolve() for path in paths if path.is_file()}):
        with path.open("rb") as file:
            if file.read(4) == b"\x7fELF":
                found.append(path)
    return found


def _relocate(root: Path, llvm: Path) -> None:
    """Make the tools use the loader and the libraries under root."""
    patchelf = (root / LOADER, "--library-path", root / LIBRARIES, root / "usr/bin/patchelf")
    # A library with a search path of its own ignores the program's, and would find the machine's.
    for library in _elf_files([*(root / LIBRARIES).glob("lib*.so*"), *llvm.glob("lib/lib*.so*")]):
        if run(*patchelf, "--print-rpath", library).strip():
            run(*patchelf, "--remove-rpath", library)
    tools = [*llvm.glob("bin/*"), *root.glob("usr/bin/hip*"), root / "usr/bin/rocminfo"]
    for tool in _elf_files(tools):
        run(*patchelf, "--set-interpreter", root / LOADER, tool)
        run(*patchelf, "--force-rpath", "--set-rpath", f"{root / LIBRARIES}:{llvm}/lib", tool)


def _configure_clang(root: Path, llvm: Path, device_libraries: Path) -> None:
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
        (llvm / "bin" / f"{driver}.cfg").write_text("".join(f'"{it}"\n' for it in options))


def _link_hip(folder: Path, root: Path) -> None:
    """Make the folder a HIP_PATH.

    hipcc searches HIP_PATH/include first, where the C library's headers would hide C++'s.
    """
    (folder / "include").mkdir()
    (folder / "include/hip").symlink_to(root / "usr/include/hip")
    (folder / "lib").symlink_to(root / LIBRARIES)
    (folder / "share").symlink_to(root / "usr/share")


def _write_commands(folder: Path, root: Path, llvm: Path) -> None:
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
    exports = "".join(f'export {name}="{value}"\n' for name, value in variables.items())
    commands = folder / "bin"
    commands.mkdir()
    hipcc = f'exec "{root}/usr/bin/hipcc" "$@"'
    if shlex.quote(str(folder)) != str(folder):
        # hipcc gives these two paths to a shell unquoted, so it gets them by way of descriptors.
        paths = "HIP_CLANG_PATH=/proc/$$/fd/8 ROCM_PATH=/proc/$$/fd/9"
        hipcc = f'exec 8<"$HIP_CLANG_PATH" 9<"$ROCM_PATH"\n{paths} {hipcc}'
    scripts = {"with-rocm": f'{exports}exec "$@"', "hipcc": exports + hipcc}
    for name, script in scripts.items():
        (commands / name).write_text(f"#!/bin/sh\n{script}\n")
        (commands / name).chmod(0o755)
    (commands / "rocminfo").symlink_to(root / "usr/bin/rocminfo")


def set_up(
    stack: Stack,
    folder: Path,
    mirror: str | None,
    say: Callable[[str], None],
    *,
    update: bool = False,
) -> None:
    """Build the stack in an absolute folder, unless it is already there and need not be updated."""
    if unusable := _UNUSABLE.intersection(str(folder)):
        raise SetupError(
            f"hipcc and the loader cannot use the {min(unusable)!r} in {folder}: "
            "choose a plainer path"
        )
    stamp = folder / _STAMP
    wanted = json.dumps({**asdict(stack), "folder": str(folder)})
    if not update and stamp.exists() and stamp.read_text() == wanted:
        return
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not stamp.exists():
        raise SetupError(f"{folder} holds other files: choose a new or empty folder")
    with stamp.open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not update and stamp.read_text() == wanted:  # Another process has done it meanwhile.
            return
        say(f"unpacking Debian {stack.suites[-1]}'s ROCm into {folder} (about {stack.size})")
        with tempfile.TemporaryDirectory(dir=folder) as state:
            archive = Archive(stack.suites, mirror or find_mirror(), Path(state))
            archive.download(*stack.packages)
            stamp.write_text("")
            _empty(folder, keep={stamp, Path(state)})
            unpack(archive.downloads, folder / "root")
        _make_usable(folder)
        stamp.write_text(wanted)


def _empty(folder: Path, keep: set[Path]) -> None:
    for path in set(folder.iterdir()) - keep:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _make_usable(folder: Path) -> None:
    root = folder / "root"
    llvm, device_libraries = find_llvm(root)
    _relocate(root, llvm)
    _configure_clang(root, llvm, device_libraries)
    _link_hip(folder, root)
    _write_commands(folder, root, llvm)
