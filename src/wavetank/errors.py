"""The errors that wavetank reports to its user as a message, with no traceback."""


class WavetankError(Exception):
    """wavetank cannot go on. The command line exits with 125."""


class UsageError(WavetankError):
    """The user asked for something impossible. The command line exits with 2."""
