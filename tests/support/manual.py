"""Runs the commands that the manual shows."""

import os
import re
import subprocess

from tests.support import hip


def blocks(page, language):
    text = (hip.REPOSITORY / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(page):
    return [line for block in blocks(page, "sh") for line in block.splitlines()]


def run(lines, folder, **variables):
    """In one shell, in a folder that has the checkout's examples. Returns all that they print."""
    (folder / "examples").symlink_to(hip.EXAMPLES)
    path = f"{hip.WAVETANK.parent}:{os.environ['PATH']}"
    result = subprocess.run(
        ["bash", "-ec", "\n".join(lines)],
        cwd=folder,
        env=os.environ | {"PATH": path, "HIP_PLATFORM": "amd", **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stdout
    return result.stdout
