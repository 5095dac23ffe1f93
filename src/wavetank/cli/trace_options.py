"""The options of each command that can write a trace."""

from typing import Annotated

import typer

from wavetank.results.trace.options import FORMATS

TraceFormats = Annotated[
    list[str] | None,
    typer.Option(
        "--trace",
        metavar=",".join(FORMATS),
        help="Write a trace of calls, queues, kernels, copies and counters to the results folder: "
        "as ctf/, as trace.pftrace, or as the CSV files of rocprofv3.",
    ),
]
TraceWaves = Annotated[
    bool,
    typer.Option("--trace-waves", help="Show each wave on its compute unit in Perfetto's trace."),
]
