"""Measures fast-forwarding, sampling and checkpoints, each beside what it should be close to."""

import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from bench.report import Goal, figure
from tests.support import hip
from tests.support.results import kernel_rows

#: Each program of study.hip, with its length and a kernel near its end.
_LOOPS = {"train": (400, 4030), "solve": (400, 2395), "solve-large": (300, 1795)}
_ROUNDS = 3
_MEBIBYTES = 1024


def report_fast_forward(target: str) -> None:
    for name, (length, late) in _LOOPS.items():
        ending = "--exit-after-gpu-kernel", str(late + 1)
        skipping = "--skip-until-gpu-kernel", str(late), *ending
        ratio = _ratio(target, name, length, skipping, ending)
        figure(f"{name}, against a functional run", ratio, "x", Goal.at_most(1.2))


def report_sampling(target: str) -> None:
    for name, (length, _) in _LOOPS.items():
        ratio = _ratio(target, name, length, ("--sample",), ())
        figure(f"{name}, against a functional run", ratio, "x", Goal.at_most(1.5))
    for name, length in {**{it: length for it, (length, _) in _LOOPS.items()}, "fill": 256}.items():
        sampled, whole = (_cycles(target, name, length, it) for it in ("--sample", "--mode=timing"))
        figure(f"{name}, error in cycles", 100 * abs(sampled / whole - 1), "%", Goal.at_most(3))


def report_checkpoint(target: str) -> None:
    """What a run takes beyond the same run with no checkpoint, or with one of 1 MiB."""
    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large"), Path(scratch, "small")
        saving = "--checkpoint-at-kernel", "1", "--checkpoint-dir"
        _seconds(target, "fill", 1, *saving, small)
        times: dict[str, list[float]] = {}
        for _ in range(_ROUNDS):
            shutil.rmtree(large, ignore_errors=True)
            for name, seconds in (
                ("plain", _seconds(target, "fill", _MEBIBYTES)),
                ("saving", _seconds(target, "fill", _MEBIBYTES, *saving, large)),
                ("copying", _seconds_to_copy(*large.iterdir(), Path(scratch, "copy"))),
                ("starting", _seconds(target, "fill", 1, "--restore-dir", small)),
                ("restoring", _seconds(target, "fill", _MEBIBYTES, "--restore-dir", large)),
            ):
                times.setdefault(name, []).append(seconds)
        size = sum(path.stat().st_size for path in large.iterdir())
    least = {name: min(seconds) for name, seconds in times.items()}
    figure("the checkpoint's size", size / 2**30, "GiB")
    figure("copying it with cp", least["copying"], "s")
    for what, run, base in (("writing", "saving", "plain"), ("loading", "restoring", "starting")):
        ratio = (least[run] - least[base]) / least["copying"]
        figure(f"{what} it, against copying", ratio, "x", Goal.at_most(5))


def _build(target: str) -> Path:
    return hip.compile_hip(Path(__file__).with_name("study.hip"), targets=[target])


def _ratio(
    target: str, name: str, length: int, options: tuple[str, ...], baseline: tuple[str, ...]
) -> float:
    """Of the least times of the two, which take turns."""
    pairs = [
        (_seconds(target, name, length, *options), _seconds(target, name, length, *baseline))
        for _ in range(_ROUNDS)
    ]
    measured, functional = map(min, zip(*pairs, strict=True))
    return float(measured / functional)


def _seconds(target: str, name: str, length: int, *options: hip.Argument) -> float:
    program = _build(target)
    with tempfile.TemporaryDirectory() as results:
        start = time.perf_counter()
        hip.run(program, name, str(length), gpu=target, options=[*options, "-d", results])
        return time.perf_counter() - start


def _cycles(target: str, name: str, length: int, option: str) -> int:
    with tempfile.TemporaryDirectory() as results:
        options = option, "-d", results
        hip.run(_build(target), name, str(length), gpu=target, options=options, timeout=3600)
        return sum(int(row["cycles"]) for row in kernel_rows(Path(results)))


def _seconds_to_copy(source: Path, destination: Path) -> float:
    start = time.perf_counter()
    subprocess.run(["cp", "--reflink=never", source, destination], check=True)
    seconds = time.perf_counter() - start
    destination.unlink()
    return seconds
