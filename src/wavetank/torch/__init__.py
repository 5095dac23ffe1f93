"""The simulated GPU as a device of PyTorch's CPU build.

PyTorch imports this package whenever it is imported itself, so nothing is loaded until needed.
"""

import os
from collections.abc import Mapping

from wavetank.driver.protocol import SOCKET_VARIABLE

__all__ = ["cpu_fallbacks", "enable"]


def enable(
    gpu: str | os.PathLike[str] = "mi210",
    mode: str = "functional",
    threads: int | None = None,
    settings: Mapping[str, object] | None = None,
    *,
    directory: str | os.PathLike[str] | None = None,
    cpu_fallback: bool = True,
) -> None:
    """Make `"cuda"` a simulated GPU in this process, for PyTorch and for Triton.

    The first four are as for `wavetank.Gpu`, and `directory` is `-d`. Under `wavetank run` the
    run's GPU and results hold instead.
    """
    from wavetank.torch.versions import check_versions

    check_versions()
    from wavetank.torch import fallbacks, state
    from wavetank.torch.private.install import install

    if SOCKET_VARIABLE not in os.environ:
        state.use_own_machine(gpu, mode, threads, settings, directory)
    if not cpu_fallback:
        fallbacks.forbid()
    install()


def cpu_fallbacks() -> dict[str, int]:
    """How often each operator has run on the CPU instead of the GPU, in this process."""
    from wavetank.torch import fallbacks

    return dict(fallbacks.counts)


def _autoload() -> None:
    """The `torch.backends` entry point. A ROCm build goes through the real runtime."""
    if SOCKET_VARIABLE not in os.environ:
        return
    import torch

    if torch.version.hip is None:
        from wavetank.torch.versions import accept_or_refuse_later

        if accept_or_refuse_later():
            from wavetank.torch.private.install import install

            install()
