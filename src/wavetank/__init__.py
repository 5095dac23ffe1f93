"""An AMD GPU in software."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavetank.gpu import Gpu, GpuFault, WorkItems

__all__ = ["Gpu", "GpuFault", "WorkItems"]


def __getattr__(name: str) -> object:
    """The Python interface needs NumPy, for which the command line should not wait."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from wavetank import gpu

    return getattr(gpu, name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
