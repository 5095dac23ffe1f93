"""Runs a program that times itself, once wavetank has nothing left to compile for it.

The program repeats its work until its standard input ends, and says `warming up` after the first
time. Then it prints its figures as JSON.
"""

import json
import os
import subprocess
import time
from typing import Any

import psutil

from tests.support import hip

_QUIET_SECONDS = 0.3
_LONGEST_WARM_UP_SECONDS = 120


def figures(*program: hip.Argument, gpu: str, threads: int) -> dict[str, Any]:
    command = hip.run_command(*program, gpu=gpu, options=["--threads", str(threads)])
    environment = os.environ | {"WAVETANK_TRANSLATE": "hot"}
    with psutil.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment
    ) as wavetank:
        if wavetank.stdout.readline():
            _wait_for_the_translator(wavetank)
        wavetank.stdin.close()
        output = wavetank.stdout.read()
    if wavetank.returncode != 0:
        raise subprocess.CalledProcessError(wavetank.returncode, command)
    result: dict[str, Any] = json.loads(output)
    return result


def _wait_for_the_translator(wavetank: psutil.Process) -> None:
    start = last_busy = time.monotonic()
    while (now := time.monotonic()) < last_busy + _QUIET_SECONDS:
        if now > start + _LONGEST_WARM_UP_SECONDS:
            raise TimeoutError(f"still translating after {_LONGEST_WARM_UP_SECONDS} s")
        time.sleep(_QUIET_SECONDS / 10)
        if any(map(_is_translating, wavetank.children(recursive=True))):
            last_busy = time.monotonic()


def _is_translating(process: psutil.Process) -> bool:
    try:
        is_translator = "wavetank.engine.translator" in process.cmdline()
        return is_translator and process.status() != psutil.STATUS_SLEEPING
    except psutil.NoSuchProcess:
        return False
