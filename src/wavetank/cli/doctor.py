"""`wavetank doctor`: what is installed, what is missing, and how to get it."""

import platform
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import typer

from wavetank.binary import rocm
from wavetank.cli.text.table import format_table
from wavetank.config import default_presets

_NOT_READY_STATUS = 1
_TRIAL_SECONDS = 60
_INSTALL = (
    f"Install ROCm's user-space packages. On Debian: {rocm.HOW_TO_INSTALL}\n"
    f"Or, with no root: {rocm.HOW_TO_UNPACK}"
)


@dataclass(frozen=True)
class _Finding:
    subject: str
    detail: str
    #: What to do about it, if it is missing.
    remedy: str | None = None
    #: `run` is of no use without it.
    essential: bool = False


def doctor() -> None:
    """Show what is installed, what is missing, and how to get it.

    Exits with 1 if `wavetank run` cannot work on this machine.
    """
    findings = list(_examine())
    rows = [(it.subject, "missing" if it.remedy else "ok", it.detail) for it in findings]
    headings = ("part", "state", "detail")
    print(format_table(headings, rows, left=headings))
    for remedy in dict.fromkeys(it.remedy for it in findings if it.remedy):
        print(f"\n{remedy}")
    if any(it.remedy and it.essential for it in findings):
        raise typer.Exit(_NOT_READY_STATUS)


def _examine() -> Iterator[_Finding]:
    yield _host()
    runtime, rocminfo = rocm.find_library(rocm.HSA_RUNTIME), rocm.find_tool("rocminfo")
    yield _file("HSA runtime", runtime, "every GPU program needs it", essential=True)
    yield _file("HIP runtime", rocm.find_library(rocm.HIP_RUNTIME), "HIP programs need it")
    yield _file("hipcc", rocm.find_tool("hipcc"), "needed only to build programs")
    yield _file("rocminfo", rocminfo, "needed only to list the GPU")
    if runtime:
        yield from _targets(runtime)
    if runtime and rocminfo:
        yield _trial(rocminfo)
    yield _guest()


def _host() -> _Finding:
    system, machine = platform.system(), platform.machine()
    fits = (system, machine) == ("Linux", "x86_64")
    detail = f"{system} {machine}, Python {platform.python_version()}"
    return _Finding("host", detail, None if fits else "Use Linux on x86-64.", essential=True)


def _file(subject: str, path: Path | None, use: str, *, essential: bool = False) -> _Finding:
    if path is None:
        return _Finding(subject, use, _INSTALL, essential)
    return _Finding(subject, str(path.resolve()))


def _targets(runtime: Path) -> Iterator[_Finding]:
    known = rocm.known_targets(runtime)
    yield _Finding("targets", " ".join(target for target in default_presets() if target in known))
    if unknown := " ".join(target for target in default_presets() if target not in known):
        remedy = (
            f"For {unknown}, use a newer ROCm: {rocm.HOW_TO_UNPACK} unpacks one beside this.\n"
            "The Python API needs no ROCm."
        )
        yield _Finding("targets", f"{unknown}: newer than this HSA runtime", remedy)


def _guest() -> _Finding:
    from wavetank.guest.options import GuestOptions, may_use_kvm
    from wavetank.guest.parts import SETUP_COMMAND, installed_parts

    if (parts := installed_parts()) is None:
        remedy = (
            f"For --full-system, run `{SETUP_COMMAND}`. It unpacks a QEMU that is new enough, and "
            "a kernel,\ninto wavetank's cache, and changes none of this machine's packages."
        )
        return _Finding("QEMU and kernel", "needed only for --full-system", remedy)
    processor = "KVM" if may_use_kvm(GuestOptions()) else "software emulation"
    return _Finding("QEMU and kernel", f"{parts.versions}, with {processor}")


def _trial(rocminfo: Path) -> _Finding:
    """The whole path from the shim through the runtime to the simulated driver."""
    command = [sys.executable, "-m", "wavetank", "run", "--", str(rocminfo)]
    try:
        result = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TRIAL_SECONDS
        )
        if result.returncode == 0 and "amdgcn-amd-amdhsa" in result.stdout:
            return _Finding("simulated GPU", "rocminfo finds it")
        complaint = (result.stderr or result.stdout[-400:]).strip()
    except subprocess.TimeoutExpired:
        complaint = f"no answer in {_TRIAL_SECONDS} s"
    remedy = f"`wavetank run -- rocminfo` lists no GPU:\n{complaint}"
    return _Finding("simulated GPU", "rocminfo does not find it", remedy, essential=True)
