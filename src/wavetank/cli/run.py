"""`wavetank run`: a program on the simulated GPU."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli import check_options, options
from wavetank.cli import full_system as guests
from wavetank.cli.options import DEFAULT_RESULTS
from wavetank.cli.trace_options import TraceFormats, TraceWaves
from wavetank.driver.simulation import HostClock, Managed, Mode, Simulation
from wavetank.errors import UsageError

MOST_GPUS = 64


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
    settings: options.Settings = None,
    mode: Annotated[
        Mode, typer.Option(help="Run as fast as possible, or predict how long the GPU takes.")
    ] = Mode.FUNCTIONAL,
    host_clock: Annotated[
        HostClock | None,
        typer.Option(
            help="What the program's own clocks show in timing mode. [default: simulated]"
        ),
    ] = None,
    threads: options.Threads = None,
    directory: Annotated[
        Path | None,
        typer.Option(
            "-d",
            metavar="DIR",
            help="Write run.json, config.toml, kernels.csv and stats.txt to this folder. "
            f"[default: {DEFAULT_RESULTS} unless the run is a plain functional one]",
        ),
    ] = None,
    skip_until: options.SkipUntil = None,
    exit_after: options.ExitAfter = None,
    kernel_regex: options.KernelRegex = None,
    region: options.Region = None,
    sample: options.Sample = False,
    checkpoint_dir: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write a checkpoint here, with a recording of the GPU's work after it. "
            "[default: checkpoint in the results folder]",
        ),
    ] = None,
    checkpoint_at_kernel: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help="Put the checkpoint just before kernel N. [default: where the program asks]",
        ),
    ] = None,
    overwrite_checkpoint: Annotated[
        bool, typer.Option("--overwrite-checkpoint", help="Replace a checkpoint in that folder.")
    ] = False,
    restore_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Take the GPU's work before this checkpoint from it."),
    ] = None,
    managed: Annotated[
        Managed | None,
        typer.Option(
            help="Keep managed memory on the host, migrate it on page faults (HSA_XNACK=1), or "
            "have the pager serve it in one of three ways. [default: as HSA_XNACK says]"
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
    full_system: guests.FullSystem = False,
    kernel: guests.Kernel = None,
    kernel_modules: guests.KernelModules = None,
    kernel_arguments: guests.KernelArguments = None,
    guest_cpus: guests.Cpus = None,
    guest_memory: guests.Memory = None,
    boot_timeout: guests.BootTimeout = None,
    no_kvm: guests.NoKvm = False,
    check: check_options.Checks = None,
    error_exitcode: check_options.ErrorExitcode = None,
    suppressions: check_options.Suppressions = None,
    schedule_seed: check_options.ScheduleSeed = None,
    timeout: check_options.Timeout = None,
) -> None:
    """Run a program, and its children, on a simulated GPU.

    Input, output, the terminal, signals and the exit status pass through.

    \b
    Examples:
      wavetank run -- ./program
      wavetank run --gpu mi100 --set cu.count=20 -d results -- ./program input.dat
      wavetank run --gpu mi300x --mode timing -- ./benchmark
      wavetank run --skip-until-gpu-kernel 8 --exit-after-gpu-kernel 9 -- python train.py
      wavetank run --check all --error-exitcode 1 -- pytest
      wavetank run --gpu-count 2 -- ctest -j4
      wavetank run --full-system -- ./program
    """
    from wavetank.binary.choice import choose_gpu
    from wavetank.checks.options import parse_checks
    from wavetank.cli.reporting import run_and_report
    from wavetank.config import parse_settings
    from wavetank.driver.preflight import check_gpu
    from wavetank.driver.program import exit_as, find_program
    from wavetank.results.trace.options import parse_trace
    from wavetank.study.plan import Plan, Saving
    from wavetank.study.run import StudiedRun
    from wavetank.study.selection import Selection

    guest = guests.guest_options(
        full_system,
        (kernel, kernel_modules, kernel_arguments, guest_cpus, guest_memory, boot_timeout, no_kvm),
        {
            "--gpu-count": gpu_count > 1,
            "--host-clock simulated": host_clock is HostClock.SIMULATED,
            "--managed": managed,
            "--check": check,
            "--schedule-seed": schedule_seed is not None,
            "--timeout": timeout,
            "--no-cpu-fallback": no_cpu_fallback,
        },
        restores=restore_dir is not None,
    )
    selection = Selection(skip_until, exit_after, kernel_regex, region, sample)
    mode = Mode.TIMING if selection.implies_timing else mode
    trace = parse_trace(trace_formats, waves=trace_waves, timed=mode is Mode.TIMING)
    changes = parse_settings(settings or [])
    path = find_program(command[0])
    variables = managed.variables if managed else None
    saving = restoring = None
    if checkpoint_dir is not None or checkpoint_at_kernel is not None:
        folder = checkpoint_dir or (directory or DEFAULT_RESULTS) / "checkpoint"
        saving = Saving(folder, checkpoint_at_kernel, overwrite_checkpoint)
    if restore_dir is not None:
        from wavetank.study.checkpoint.file import Checkpoint
        from wavetank.study.checkpoint.gpu import gpu_to_restore

        restoring = Checkpoint(restore_dir, of_guest=full_system)
        config = gpu_to_restore(restoring, path, gpu, changes, variables)
    else:
        config = choose_gpu(path, gpu, changes, variables)
    plan, gpus = Plan(selection, saving, restoring), [config] * gpu_count
    check_gpu(config, mode, managed)
    checks = parse_checks(check or [])
    if is_checked := bool(checks) or schedule_seed is not None:
        check_options.require_plain(mode, plan.is_plain, managed)
    elif suppressions:
        raise UsageError("--suppressions needs --check")
    if directory is None and (mode is Mode.TIMING or trace or guest or checks or not plan.is_plain):
        directory = DEFAULT_RESULTS
    simulation = Simulation(
        mode,
        host_clock or HostClock.SIMULATED,
        threads,
        traces_calls=bool(trace),
        cpu_fallback=not no_cpu_fallback,
        managed=managed,
        timeout=timeout,
    )
    results = None
    if directory is not None:
        from wavetank.results.folder import ResultsFolder

        results = ResultsFolder(directory, command=command, config=config, mode=mode, trace=trace)
    if guest and results:
        exit_as(guests.run_full_system(path, command, config, plan, simulation, guest, results))
    checked = None
    if is_checked:
        from wavetank.results.checked_run import CheckedRun

        checked = CheckedRun(checks, suppressions or [], schedule_seed, results)
        simulation = checked.applied_to(simulation, gpus)
    study = StudiedRun(plan, path, command, gpus, simulation, directory)
    with study, results or nullcontext(), checked or nullcontext():
        status = run_and_report(path, command, gpus, study, results)
    exit_as(error_exitcode if error_exitcode and checked and checked.ledger.findings else status)
