"""Where in a Python program something is being allocated or freed."""

import os
import re
import sys
from types import FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_FRAMEWORKS = re.compile(r"/(torch|triton)/|/contextlib\.py$|^<")
_MOST_CALLERS = 3


def python_callers() -> list[tuple[str, int]]:
    """Files and lines from the innermost out, without those of wavetank and the frameworks."""
    callers: list[tuple[str, int]] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and len(callers) < _MOST_CALLERS:
        file = frame.f_code.co_filename
        if not file.startswith(_PACKAGE) and not _FRAMEWORKS.search(file):
            callers.append((file, frame.f_lineno))
        frame = frame.f_back
    return callers
