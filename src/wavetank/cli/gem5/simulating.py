"""Runs a gem5 command line in timing mode, and leaves the files where gem5 would."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from wavetank.cli.gem5 import values
from wavetank.cli.gem5.machine import gpu_for
from wavetank.cli.gem5.parsing import Arguments, CommandLine, parse
from wavetank.cli.gem5.planning import plan_for
from wavetank.cli.gem5.scripts import CONSOLE
from wavetank.cli.gem5.workload import Workload, full_system_workload, syscall_workload
from wavetank.cli.reporting import run_and_report
from wavetank.driver.preflight import check_gpu
from wavetank.driver.simulation import Mode, Simulation
from wavetank.errors import UsageError, WavetankError
from wavetank.messages import say
from wavetank.results.folder import FIXED_NAMES, ResultsFolder
from wavetank.results.stats.style import StatsStyle
from wavetank.study.run import StudiedRun

_STDOUT, _STDERR = 1, 2


def simulate(words: Sequence[str]) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    line = parse(words)
    if not line.full_system:
        return _run(line, syscall_workload(line.script))
    with TemporaryDirectory(prefix="wavetank-") as scratch:
        return _run(line, full_system_workload(line.script, Path(scratch)))


def _run(line: CommandLine, workload: Workload) -> int:
    # The choice of GPU looks at the library path and at the runtime's variables.
    os.environ.update(workload.environment)
    gpu, folder = gpu_for(line, workload.program), Path(line.simulator["--outdir"])
    check_gpu(gpu, Mode.TIMING)
    style, redirections = _stats_style(line), _redirections(line.simulator)
    outputs = {*redirections.values(), *workload.outputs.values()}
    _check_distinct(folder, [style.file, *FIXED_NAMES], outputs)
    shown = [str(workload.program), *workload.arguments]
    plan = plan_for(line, gpu)
    study = StudiedRun(plan, workload.program, shown, [gpu], Simulation(Mode.TIMING), folder)
    results = ResultsFolder(folder, command=shown, config=gpu, mode=Mode.TIMING, stats=style)
    with study, results:
        for name in outputs:
            _empty(folder / name)
        for descriptor, name in redirections.items():
            with (folder / name).open("ab") as file:
                os.dup2(file.fileno(), descriptor)
        for note in line.notes():
            say(note)
        command = workload.command(folder)
        status = run_and_report(Path(command[0]), command, [gpu], study, results)
        if line.full_system and redirections.get(_STDOUT) != CONSOLE:
            _show(folder / CONSOLE)
    return status


def _stats_style(line: CommandLine) -> StatsStyle:
    name, cpus = line.simulator["--stats-file"], line.script.read("--num-cpus", values.whole)
    if not name or "/" in name or name.endswith(".gz"):
        raise UsageError(f"--stats-file cannot be {name!r}: it must be a plain text file's name")
    if cpus < 1:
        raise UsageError(f"--num-cpus cannot be {cpus}: it must be at least 1")
    return StatsStyle(name, cpus, each_kernel=not line.full_system)


def _redirections(simulator: Arguments) -> dict[int, str]:
    """They hold for wavetank's own output as well as the program's."""
    files = {}
    if "--redirect-stdout" in simulator.given:
        files[_STDOUT] = files[_STDERR] = simulator["--stdout-file"]
    if "--redirect-stderr" in simulator.given:
        files[_STDERR] = simulator["--stderr-file"]
    return files


def _check_distinct(folder: Path, results: Iterable[str], outputs: Iterable[str]) -> None:
    paths = [os.path.abspath(folder / name) for name in (*results, *outputs)]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise UsageError(f"two different things would be written to {twice[0]}")


def _empty(path: Path) -> None:
    try:
        path.write_bytes(b"")
    except OSError as error:
        raise WavetankError(f"cannot write {path}: {error.strerror}") from None


def _show(console: Path) -> None:
    """The file is the result, so a stdout that nobody reads is no failure."""
    if sys.stdout:
        with suppress(OSError), console.open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.flush()
