"""The error for a file that is not what it should be."""

from wavetank.errors import WavetankError


class BadBinary(WavetankError):
    """A file is truncated, damaged or of another kind. The message is one line."""
