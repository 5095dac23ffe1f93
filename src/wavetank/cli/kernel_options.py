"""The option of each command that can be limited to some kernels."""

import re
from typing import Annotated

import typer

from wavetank.errors import UsageError

KernelPattern = Annotated[
    str | None, typer.Option(metavar="REGEX", help="Only kernels whose name has a match.")
]


def compile_pattern(regex: str | None) -> re.Pattern[str] | None:
    try:
        return None if regex is None else re.compile(regex)
    except re.error as error:
        raise UsageError(f"--kernel {regex!r} is not a regular expression: {error}") from None
