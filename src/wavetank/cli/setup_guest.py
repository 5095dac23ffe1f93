"""`wavetank setup-guest`: what `run --full-system` needs."""

from typing import Annotated

import typer


def setup_guest(
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="A Debian mirror. [default: the one that apt uses]"),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Replace what is there with Debian's present versions.")
    ] = False,
) -> None:
    """Unpack QEMU and Debian's kernel for `run --full-system` into wavetank's cache.

    It needs no root, takes about 300 MB, and leaves the machine's own packages alone.
    """
    from wavetank.driver.messages import say
    from wavetank.guest.parts import install_parts, installed_parts

    if update or not installed_parts():
        say("fetching QEMU, virtiofsd, Linux and BusyBox from Debian 13")
    parts = install_parts(mirror, update=update)
    say(f"{parts.versions} are in {parts.root}")
