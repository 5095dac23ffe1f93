"""Triton's kernels on the simulated GPU, compiled by Triton's own AMD back end.

This package is a plug-in of Triton's, which imports `compiler` and `driver` whenever it is imported
itself. Their tensors are PyTorch's, so `enable` is PyTorch's too.
"""

from wavetank.torch import enable

__all__ = ["enable"]
