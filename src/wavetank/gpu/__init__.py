"""The Python interface: kernels on NumPy arrays, with no ROCm."""

from wavetank.gpu.fault import GpuFault
from wavetank.gpu.geometry import WorkItems
from wavetank.gpu.gpu import Gpu

__all__ = ["Gpu", "GpuFault", "WorkItems"]
