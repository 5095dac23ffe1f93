"""Compiles programs with the real hipcc, and runs them under `wavetank run`.

hipcc takes seconds for each file and target, so what it builds is kept in the user's cache
folder under a hash of everything that went into it. Any number of processes may share that cache.
"""

import fcntl
import functools
import hashlib
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
EXAMPLES = REPOSITORY / "examples"
WAVETANK = Path(sys.executable).with_name("wavetank")
TARGETS = ("gfx900", "gfx90a")

_CACHE_HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
_CACHE = _CACHE_HOME / "wavetank-tests" / "programs"
_LOCAL_INCLUDE = re.compile(r'^#include "(.+)"', re.MULTILINE)

Argument = str | Path


def compile_hip(
    *inputs: Path, targets: Sequence[str] = TARGETS, flags: Sequence[str] = (), name: str = ""
) -> Path:
    """Build sources or objects into one file, with a fat binary for all of `targets`."""
    offload = [f"--offload-arch={target}" for target in targets]
    return build("hipcc", "-std=c++17", "-O2", *offload, *flags, *inputs, name=name)


def build(compiler: str, *arguments: Argument, name: str = "") -> Path:
    """Run `compiler arguments -o OUTPUT` unless it has been run before, and return OUTPUT.

    Arguments that are a `Path` are the inputs. OUTPUT is named after the first, or `name`.
    """
    first_input = next(argument for argument in arguments if isinstance(argument, Path))
    folder = _CACHE / _fingerprint(compiler, arguments)
    folder.mkdir(parents=True, exist_ok=True)
    output = folder / (name or first_input.stem)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not output.exists():
            unfinished = folder / "unfinished"
            _call(compiler, *arguments, "-o", unfinished)
            unfinished.rename(output)
    return output


@functools.cache
def version(compiler: str) -> str:
    return _call(compiler, "--version")


def source_file(name: str, text: str) -> Path:
    """Store generated source text where `build` can read it."""
    folder = _CACHE / hashlib.sha256(text.encode()).hexdigest()[:24]
    folder.mkdir(parents=True, exist_ok=True)
    unfinished = folder / f"unfinished-{os.getpid()}"
    unfinished.write_text(text)
    return unfinished.rename(folder / name)


def run_command(
    *program: Argument, gpu: str | None = None, options: Sequence[Argument] = ()
) -> list[str]:
    """The command line that runs `program` under wavetank."""
    choice = ["--gpu", gpu] if gpu else []
    if folder := os.environ.get("WAVETANK_TEST_TIMING_RESULTS"):  # See `make test-timing`.
        choice += ["--mode", "timing", "-d", tempfile.mkdtemp(dir=folder)]
    if folder := os.environ.get("WAVETANK_TEST_CHECK_RESULTS"):  # See `make test-checked`.
        choice += ["--check", "all", "--error-exitcode", "99", "-d", tempfile.mkdtemp(dir=folder)]
        choice += ["--suppressions", REPOSITORY / "tests" / "libraries" / "real-findings.txt"]
    return [str(word) for word in (WAVETANK, "run", *choice, *options, "--", *program)]


def run(
    *program: Argument,
    gpu: str | None = None,
    options: Sequence[Argument] = (),
    environment: Mapping[str, str] | None = None,
    status: int | None = 0,
    timeout: float = 300,
) -> subprocess.CompletedProcess[str]:
    """Run `program` under wavetank, and require the exit status `status` unless that is None."""
    result = subprocess.run(
        run_command(*program, gpu=gpu, options=options),
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )
    if status is not None and result.returncode != status:
        raise AssertionError(_describe(result))
    return result


def _fingerprint(compiler: str, arguments: Sequence[Argument]) -> str:
    digest = hashlib.sha256(version(compiler).encode())
    # Debug information says where the sources lie, so another checkout needs its own build.
    located = any(str(argument).startswith("-g") for argument in arguments)
    for argument in arguments:
        parts = [] if isinstance(argument, Path) and not located else [os.fsencode(argument)]
        if isinstance(argument, Path):
            parts += _contents(argument)
        for part in parts:
            digest.update(hashlib.sha256(part).digest())
    return digest.hexdigest()[:24]


def _contents(path: Path) -> Iterator[bytes]:
    """A file's name and bytes, then those of the headers that it includes in quotes."""
    content = path.read_bytes()
    yield path.name.encode()
    yield content
    for header in _LOCAL_INCLUDE.findall(content.decode(errors="replace")):
        yield from _contents(path.parent / header)


def _call(*command: Argument) -> str:
    # With no GPU in sight, hipcc may choose nvcc, and it looks for a GPU unless given a target.
    environment = {**os.environ, "HIP_PLATFORM": "amd", "HCC_AMDGPU_TARGET": TARGETS[0]}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise AssertionError(_describe(result))
    return result.stdout


def _describe(result: subprocess.CompletedProcess[str]) -> str:
    command = " ".join(map(str, result.args))
    return f"{command}\nexited with {result.returncode}\n{result.stdout}\n{result.stderr}"
