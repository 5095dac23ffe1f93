"""`wavetank sweep`: a checkpoint replayed for each combination of some parameters' values."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli import options


def sweep(
    folder: options.CheckpointArgument,
    vary: Annotated[
        list[str],
        typer.Option(metavar="KEY=A,B", help="A parameter and its values. May be repeated."),
    ],
    directory: Annotated[
        Path,
        typer.Option(
            "-d", metavar="DIR", help="Write sweep.csv here. Points that it has are not run again."
        ),
    ] = options.DEFAULT_RESULTS,
    jobs: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=1024,
            metavar="N",
            help="Points that run at once on this machine. [default: one for each usable core]",
        ),
    ] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run them on this Dask scheduler.")
    ] = None,
    gpu: options.CheckpointGpu = None,
    settings: options.Settings = None,
    skip_until: options.SkipUntil = None,
    exit_after: options.ExitAfter = None,
    kernel_regex: options.KernelRegex = None,
    region: options.Region = None,
    sample: options.Sample = False,
) -> None:
    """Replay a checkpoint on many GPUs, and gather their kernels in one table.

    \b
    Example:
      wavetank sweep saved --vary l2.size=2MiB,4MiB,8MiB --vary cu.count=52,104 -d study
    """
    from wavetank.config import parse_settings
    from wavetank.driver.program import exit_as
    from wavetank.messages import say
    from wavetank.study.sweep import conducting
    from wavetank.study.sweep.points import parse_variations

    received = [signal.SIGINT]

    def interrupt(number: int, frame: object) -> None:
        received.append(signal.Signals(number))
        raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    try:
        table = conducting.sweep(
            folder,
            parse_variations(vary),
            directory,
            jobs=jobs,
            dask=dask,
            gpu=gpu,
            settings=parse_settings(settings or []),
            skip_until_gpu_kernel=skip_until,
            exit_after_gpu_kernel=exit_after,
            kernel_regex=kernel_regex,
            region=region,
            sample=sample,
        )
    except KeyboardInterrupt:
        say("the sweep was interrupted; the same command goes on with it")
        exit_as(-received[-1])
    say(f"the results are in {table}")
