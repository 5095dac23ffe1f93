"""ATen's operators as Triton kernels, one module for each family.

An operator that is not here goes through PyTorch's own decomposition into those that are.
"""

from wavetank.torch.operators import (
    convolutions,
    creation,
    indexing,
    losses,
    matrices,
    memory,
    normalisations,
    optimizers,
    pointwise,
    pooling,
    random,
    recurrent,
    reductions,
    resampling,
    scattering,
    sorting,
)
from wavetank.torch.operators.support import IMPLEMENTATIONS

__all__ = [
    "IMPLEMENTATIONS",
    "convolutions",
    "creation",
    "indexing",
    "losses",
    "matrices",
    "memory",
    "normalisations",
    "optimizers",
    "pointwise",
    "pooling",
    "random",
    "recurrent",
    "reductions",
    "resampling",
    "scattering",
    "sorting",
]
