"""`wavetank setup-rocm`: a compiler and a runtime for HIP programs, with no root."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from wavetank.cli.setup_options import Mirror, Update
from wavetank.errors import WavetankError


class StackName(StrEnum):
    GFX942 = "gfx942"
    NEWEST = "newest"

    @property
    def default_folder(self) -> Path:
        from wavetank.engine.code_cache import cache_directory

        return cache_directory() / "rocm" / self.value


def setup_rocm(
    stack: Annotated[
        StackName,
        typer.Argument(
            help="gfx942: Debian 13's compiler and runtime, for every GPU (1 GB). "
            "newest: Debian's latest, with rocBLAS, MIOpen and other libraries (6 GB)."
        ),
    ] = StackName.GFX942,
    directory: Annotated[
        Path | None,
        typer.Option("-d", metavar="DIR", help="The folder. [default: in wavetank's cache]"),
    ] = None,
    mirror: Mirror = None,
    update: Update = False,
) -> None:
    """Unpack Debian's ROCm into a folder, and build and run a HIP program with it.

    It needs no root, and leaves the machine's own packages alone. It prints the line that puts the
    folder's hipcc on PATH.

    \b
    Example:
      eval "$(wavetank setup-rocm)"
      hipcc --offload-arch=gfx90a program.hip -o program
      wavetank run -- ./program
    """
    from wavetank.debian.rocm import STACKS, set_up
    from wavetank.debian.trial import try_out
    from wavetank.messages import say

    folder = (directory or stack.default_folder).resolve()
    try:
        set_up(STACKS[stack], folder, mirror, say, update=update)
    except OSError as error:
        raise WavetankError(
            f"cannot unpack ROCm into {folder}: {error.strerror}; name another folder with -d"
        ) from None
    say(f"building and running a HIP program with {folder}/bin/hipcc")
    say(try_out(folder))
    print(f'export PATH={shlex.quote(str(folder / "bin"))}:"$PATH"')
