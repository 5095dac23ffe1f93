"""The options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_RESULTS = Path("wavetank-out")

Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change one parameter of the GPU, such as cu.count=20 or memory.capacity=1GiB. "
        "May be repeated; `wavetank gpus NAME` lists the keys.",
    ),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=1024,
        metavar="N",
        help="Host threads that execute kernels. [default: one for each usable core]",
    ),
]
SkipUntil = Annotated[
    int | None,
    typer.Option(
        "--skip-until-gpu-kernel",
        min=0,
        metavar="N",
        help="Time the kernels from number N on, and run those before it functionally.",
    ),
]
ExitAfter = Annotated[
    int | None,
    typer.Option(
        "--exit-after-gpu-kernel", min=0, metavar="N", help="End the run once kernel N has ended."
    ),
]
KernelRegex = Annotated[
    str | None, typer.Option(metavar="RE", help="Time only the kernels with RE in their names.")
]
Region = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="Time only the kernels in the ranges that the program marks with this name or "
        "pattern. That of m5_work_begin is m5_work.",
    ),
]
Sample = Annotated[
    bool,
    typer.Option(
        "--sample", help="Time a few of each kind of kernel, and estimate the rest from them."
    ),
]
CheckpointArgument = Annotated[
    Path, typer.Argument(metavar="CHECKPOINT", help="A folder that --checkpoint-dir has written.")
]
CheckpointGpu = Annotated[
    str | None,
    typer.Option(
        "--gpu",
        metavar="NAME|gfxNNN|FILE.toml",
        help="A GPU of the checkpoint's target. [default: the one that it was made on]",
    ),
]
