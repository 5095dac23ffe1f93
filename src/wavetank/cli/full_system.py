"""The options of `run --full-system`, and how such a run is put together."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from wavetank.errors import UsageError
from wavetank.guest.options import GuestOptions
from wavetank.messages import say

if TYPE_CHECKING:
    from wavetank.config import GpuConfig
    from wavetank.driver.simulation import Simulation
    from wavetank.results.folder import ResultsFolder
    from wavetank.study.plan import Plan

_USUAL = GuestOptions()

FullSystem = Annotated[
    bool,
    typer.Option(
        "--full-system",
        help="Run the program in a Linux guest, whose real amdgpu driver has the GPU as a PCI "
        "device. The options down to --no-kvm are for that guest.",
    ),
]
Kernel = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="A vmlinuz or bzImage. Its modules are looked for beside it, or in its build tree. "
        "[default: Debian's]",
    ),
]
KernelModules = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Modules that take the place of the kernel's own."),
]
KernelArguments = Annotated[
    str | None,
    typer.Option(
        "--kernel-args",
        metavar="WORDS",
        help="More for the kernel's command line, such as amdgpu.vm_update_mode=0.",
    ),
]
Cpus = Annotated[
    int | None,
    typer.Option(min=1, max=64, metavar="N", help=f"Its processors. [default: {_USUAL.cpus}]"),
]
Memory = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=256,
        metavar="GiB",
        help=f"Its RAM, of which only what is used costs any. [default: {_USUAL.memory_gib}]",
    ),
]
BootTimeout = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1 << 20,
        metavar="SECONDS",
        help=f"Give up on a boot that is silent for this long. [default: {_USUAL.boot_seconds}]",
    ),
]
NoKvm = Annotated[
    bool, typer.Option("--no-kvm", help="Emulate the processor even where KVM can be used.")
]

#: Each option's field, and whether a checkpoint has settled it.
_FIELDS = {
    "--kernel": ("kernel", True),
    "--kernel-modules": ("modules", True),
    "--kernel-args": ("kernel_arguments", True),
    "--guest-cpus": ("cpus", True),
    "--guest-memory": ("memory_gib", True),
    "--boot-timeout": ("boot_seconds", False),
    "--no-kvm": ("emulates", False),
}
#: Why each option cannot be had in a guest.
_REFUSALS = {
    "--gpu-count": "a guest has one GPU",
    "--host-clock simulated": "a guest's clocks are real",
    "--managed": "the guest's own driver serves managed memory",
    "--no-cpu-fallback": "wavetank's device for PyTorch does not work in a guest",
    "--check": "a guest's driver does not tell the GPU where allocations end",
    "--schedule-seed": "it is one of the checks, which a guest does not have",
    "--timeout": "the watchdog cannot end a guest's process",
}


def guest_options(
    wanted: bool, values: Sequence[object], others: Mapping[str, object], *, restores: bool
) -> GuestOptions | None:
    """`values` are those of the guest's options, in order. `others` says which else are given."""
    given = {name: it for name, it in zip(_FIELDS, values, strict=True) if it not in (None, False)}
    if not wanted:
        for option in given:
            raise UsageError(f"{option} is for a guest, and needs --full-system")
        return None
    for option in filter(others.get, _REFUSALS):
        raise UsageError(f"{option} cannot be used with --full-system: {_REFUSALS[option]}")
    fields: dict[str, Any] = {}
    for option, value in given.items():
        field, is_settled = _FIELDS[option]
        if restores and is_settled:
            say(f"{option} has no effect with --restore-dir: the guest is the checkpoint's")
        fields[field] = value
    return GuestOptions(**fields)


def run_full_system(
    path: Path,
    command: Sequence[str],
    gpu: GpuConfig,
    plan: Plan,
    simulation: Simulation,
    options: GuestOptions,
    results: ResultsFolder,
) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    from wavetank.guest import signals, streams
    from wavetank.guest.card.chips import chip_of
    from wavetank.guest.kernel import release_of
    from wavetank.guest.parts import require_parts

    chip_of(gpu)
    if options.kernel and not plan.restoring:
        release_of(options.kernel)
    parts = require_parts()
    streams.fill_closed_streams()
    signals.block()

    from wavetank.cli.reporting import watching
    from wavetank.guest.run import Job
    from wavetank.study.checkpoint.destination import destination_for
    from wavetank.study.full_system import run_in_guest, snapshot_in

    job = Job(path, command, gpu, simulation.mode, options, parts, results.path)
    restored = snapshot_in(plan.restoring, job) if plan.restoring else None
    with ExitStack() as held:
        destination = None
        if plan.saving:
            destination = held.enter_context(closing(destination_for(plan.saving, results.path)))
        held.enter_context(results)
        with watching(gpu, simulation.mode, results) as listeners:
            status = run_in_guest(job, plan, restored, destination, simulation.threads, listeners)
        if status >= 0:
            results.finish(status)
    return status
