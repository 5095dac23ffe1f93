"""The process's one GPU, which is started when it is first used."""

import atexit
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.driver.simulation import MODE_VARIABLE, Mode
from wavetank.errors import UsageError
from wavetank.messages import say

if TYPE_CHECKING:
    from wavetank.client.runtime import Runtime

#: PyTorch's name for the device. No device but CUDA's own can be called `cuda`.
DEVICE_TYPE = "wavetank"
#: Those that Triton's AMD back end compiles for.
_TARGETS = ("gfx908", "gfx90a", "gfx942")

_runtime: "Runtime | None" = None
_choice: object = None
_mode = os.environ.get(MODE_VARIABLE)
_starting = threading.Lock()


class _Running(threading.local):
    #: The outermost operator that this thread is in, for `kernels.csv`.
    operator = ""


running = _Running()


@contextmanager
def operator(name: str) -> Iterator[None]:
    """Kernels that this thread launches meanwhile are that operator's."""
    outer, running.operator = running.operator, running.operator or name
    try:
        yield
    finally:
        running.operator = outer


def runtime() -> "Runtime":
    global _runtime
    if _runtime is None:
        from wavetank.client.run_driver import RunDriver
        from wavetank.client.runtime import Runtime

        with _starting:
            if _runtime is None:
                backend = RunDriver()
                _check_target(backend.properties.target)
                _runtime = Runtime(backend)
    return _runtime


@cache
def warn_if_untimed() -> None:
    """For whoever is about to read the GPU's clock. Once is enough."""
    if _mode == Mode.FUNCTIONAL:
        say("functional mode's times are not the GPU's; timing mode predicts those")


def use_own_machine(
    gpu: str | os.PathLike[str],
    mode: str,
    threads: int | None,
    settings: Mapping[str, object] | None,
    directory: str | os.PathLike[str] | None,
) -> None:
    """A notebook's cell may be run again, so the same choice twice is no error."""
    global _runtime, _choice, _mode
    from wavetank.client.own_machine import OwnMachine
    from wavetank.client.runtime import Runtime
    from wavetank.config import load_gpu
    from wavetank.device.modes import create_machine
    from wavetank.gpu.gpu import check_simulation
    from wavetank.results.folder import ResultsFolder

    check_simulation(mode, threads)
    config = load_gpu(gpu, settings)
    _check_target(config.target)
    choice = config, mode, threads, directory
    if _runtime is not None:
        if choice != _choice:
            raise UsageError("this process has its GPU already; restart Python to choose another")
        return
    with ExitStack() as stack:
        results = None
        if directory is not None:
            results = ResultsFolder(
                Path(directory), command=sys.orig_argv, config=config, mode=mode
            )
            stack.enter_context(results)
            stack.callback(results.finish, 0)
        machine = stack.enter_context(create_machine([config], mode, threads))
        if results:
            results.listen(machine.events)
        _runtime, _choice, _mode = Runtime(OwnMachine(config, machine)), choice, mode
        atexit.register(_close, stack.pop_all(), os.getpid())


def _close(stack: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        stack.close()


def _check_target(target: str) -> None:
    if target not in _TARGETS:
        raise UsageError(
            f"Triton and PyTorch need one of {', '.join(_TARGETS)}, and this GPU is a {target}"
        )
