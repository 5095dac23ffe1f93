"""The options of the commands that unpack Debian's packages."""

from typing import Annotated

import typer

Mirror = Annotated[
    str | None,
    typer.Option(metavar="URL", help="A Debian mirror. [default: the one that apt uses]"),
]
Update = Annotated[
    bool, typer.Option("--update", help="Replace what is there with Debian's present versions.")
]
