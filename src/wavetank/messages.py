"""wavetank's own words, which share stderr with the program's."""

import contextlib
import sys


def say(message: str) -> None:
    """A closed stderr, or a pipe that nobody reads any more, is no reason to end the run."""
    if sys.stderr:
        with contextlib.suppress(OSError):
            sys.stderr.write(f"wavetank: {message}\n")
            sys.stderr.flush()
