"""The signals that a run in a guest takes from a descriptor."""

import signal

from wavetank.driver.program import FORWARDED

WATCHED = (*FORWARDED, signal.SIGWINCH)


def block() -> None:
    """Call it before NumPy is imported, whose threads would take them."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, (*WATCHED, signal.SIGTTOU))
