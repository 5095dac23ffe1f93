"""`wavetank setup-guest`: what `run --full-system` needs."""

from wavetank.cli.setup_options import Mirror, Update


def setup_guest(mirror: Mirror = None, update: Update = False) -> None:
    """Unpack QEMU and Debian's kernel for `run --full-system` into wavetank's cache.

    It needs no root, takes about 300 MB, and leaves the machine's own packages alone.
    """
    from wavetank.guest.parts import install_parts, installed_parts
    from wavetank.messages import say

    if update or not installed_parts():
        say("fetching QEMU, virtiofsd, Linux and BusyBox from Debian 13")
    parts = install_parts(mirror, update=update)
    say(f"{parts.versions} are in {parts.root}")
