"""Runs the `wavetank` command as a user does."""

import os
import subprocess

from tests.support.hip import WAVETANK


def wavetank(*arguments, status=0, environment=None):
    """The finished process, which must have exited with `status`."""
    result = subprocess.run(
        [WAVETANK, *arguments],
        env=os.environ | (environment or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=120,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result
