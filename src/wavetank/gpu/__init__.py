"""The Python interface: kernels on NumPy arrays, with no ROCm.

Users hold this package's objects, so what its modules share among themselves has an underscore.
"""

from wavetank.gpu.fault import GpuFault, GpuHang
from wavetank.gpu.geometry import WorkItems
from wavetank.gpu.gpu import Gpu

__all__ = ["Gpu", "GpuFault", "GpuHang", "WorkItems"]
