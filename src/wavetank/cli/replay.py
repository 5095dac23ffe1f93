"""`wavetank replay`: a checkpoint's GPU work again, with neither the program nor ROCm."""

from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli import options
from wavetank.cli.trace_options import TraceFormats, TraceWaves
from wavetank.driver.simulation import Mode


def replay(
    folder: options.CheckpointArgument,
    gpu: options.CheckpointGpu = None,
    settings: options.Settings = None,
    mode: Annotated[Mode, typer.Option(help="Time the kernels, or only run them.")] = Mode.TIMING,
    threads: options.Threads = None,
    directory: Annotated[
        Path, typer.Option("-d", metavar="DIR", help="The results folder.")
    ] = options.DEFAULT_RESULTS,
    skip_until: options.SkipUntil = None,
    exit_after: options.ExitAfter = None,
    kernel_regex: options.KernelRegex = None,
    region: options.Region = None,
    sample: options.Sample = False,
    trace_formats: TraceFormats = None,
    trace_waves: TraceWaves = False,
) -> None:
    """Run the kernels that a checkpoint has recorded, on any GPU of their target.

    \b
    Example:
      wavetank run --checkpoint-dir saved --checkpoint-at-kernel 100 -- ./program
      wavetank replay saved --set l2.size=4MiB -d results
    """
    from wavetank.cli.reporting import watching
    from wavetank.config import parse_settings
    from wavetank.driver.preflight import check_policies
    from wavetank.results.folder import ResultsFolder
    from wavetank.results.trace.options import parse_trace
    from wavetank.study import replay as replaying
    from wavetank.study.checkpoint.file import Checkpoint
    from wavetank.study.checkpoint.gpu import gpu_for
    from wavetank.study.checkpoint.program import command_of
    from wavetank.study.selection import Selection

    selection = Selection(skip_until, exit_after, kernel_regex, region, sample)
    mode = Mode.TIMING if selection.implies_timing else mode
    timing = mode is Mode.TIMING
    trace = parse_trace(trace_formats, waves=trace_waves, timed=timing)
    changes = parse_settings(settings or [])
    checkpoint = Checkpoint(folder)
    config = gpu_for(checkpoint, gpu, changes)
    check_policies(config)
    replaying.check_replay(checkpoint, selection)
    command = command_of(checkpoint.index.program)
    with ResultsFolder(
        directory, command=command, config=config, mode=mode, trace=trace
    ) as results:
        with watching(config, mode, results) as listeners:
            replaying.replay(
                checkpoint, config, selection, listeners, timing=timing, threads=threads
            )
        results.finish(0)
