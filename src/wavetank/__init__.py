"""An AMD GPU in software."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from wavetank.gpu import Gpu, GpuFault, GpuHang, WorkItems
    from wavetank.marks import checkpoint, region
    from wavetank.study.sweep.conducting import sweep

__all__ = ["Gpu", "GpuFault", "GpuHang", "WorkItems", "checkpoint", "region", "sweep"]
_MODULES = {"checkpoint": "marks", "region": "marks", "sweep": "study.sweep.conducting"}


def __getattr__(name: str) -> object:
    """The Python interface needs NumPy, for which the command line should not wait."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES.get(name, 'gpu')}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
