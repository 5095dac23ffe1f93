"""`wavetank run`: a program on the simulated GPU."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli.trace_options import TraceFormats, TraceWaves
from wavetank.driver.simulation import HostClock, Mode, Simulation

MOST_GPUS = 64
DEFAULT_RESULTS = Path("wavetank-out")


def run(
    command: Annotated[
        list[str],
        typer.Argument(metavar="PROGRAM", help="The program, and its arguments."),
    ],
    gpu: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|gfxNNN|FILE.toml",
            help="The GPU; `wavetank gpus` lists the names. "
            "[default: one that the program has code for, or mi210]",
        ),
    ] = None,
    gpu_count: Annotated[
        int, typer.Option(min=1, max=MOST_GPUS, metavar="N", help="How many such GPUs there are.")
    ] = 1,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Change one parameter of the GPU, such as cu.count=20 or memory.capacity=1GiB. "
            "May be repeated; `wavetank gpus NAME` lists the keys.",
        ),
    ] = None,
    mode: Annotated[
        Mode, typer.Option(help="Run as fast as possible, or predict how long the GPU takes.")
    ] = Mode.FUNCTIONAL,
    host_clock: Annotated[
        HostClock, typer.Option(help="What the program's own clocks show in timing mode.")
    ] = HostClock.SIMULATED,
    threads: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1024,
            metavar="N",
            help="Host threads that execute kernels. [default: one for each usable core]",
        ),
    ] = None,
    directory: Annotated[
        Path | None,
        typer.Option(
            "-d",
            metavar="DIR",
            help="Write run.json, config.toml, kernels.csv and stats.txt to this folder. "
            f"[default: {DEFAULT_RESULTS} in timing mode or with --trace, else none]",
        ),
    ] = None,
    no_cpu_fallback: Annotated[
        bool,
        typer.Option(
            "--no-cpu-fallback", help="Make it an error if a PyTorch operator has to use the CPU."
        ),
    ] = False,
    trace_formats: TraceFormats = None,
    trace_waves: TraceWaves = False,
) -> None:
    """Run a program, and its children, on a simulated GPU.

    Input, output, the terminal, signals and the exit status pass through.

    \b
    Examples:
      wavetank run -- ./program
      wavetank run --gpu mi100 --set cu.count=20 -d results -- ./program input.dat
      wavetank run --gpu mi300x --mode timing -- ./benchmark
      wavetank run --gpu-count 2 -- ctest -j4
    """
    from wavetank.binary.choice import choose_gpu
    from wavetank.cli.reporting import run_and_report
    from wavetank.config import parse_settings
    from wavetank.driver.preflight import check_gpu
    from wavetank.driver.program import exit_as, find_program
    from wavetank.results.trace.options import parse_trace

    trace = parse_trace(trace_formats, waves=trace_waves, timed=mode is Mode.TIMING)
    changes = parse_settings(settings or [])
    path = find_program(command[0])
    config = choose_gpu(path, gpu, changes)
    check_gpu(config, mode)
    if directory is None and (mode is Mode.TIMING or trace):
        directory = DEFAULT_RESULTS
    simulation = Simulation(
        mode, host_clock, threads, traces_calls=bool(trace), cpu_fallback=not no_cpu_fallback
    )
    results = None
    if directory is not None:
        from wavetank.results.folder import ResultsFolder

        results = ResultsFolder(directory, command=command, config=config, mode=mode, trace=trace)
    with results or nullcontext():
        status = run_and_report(path, command, [config] * gpu_count, simulation, results)
    exit_as(status)
