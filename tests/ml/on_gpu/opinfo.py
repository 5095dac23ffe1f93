"""Compares the GPU with the CPU on the samples of PyTorch's own database of operators."""

from collections import Counter
from functools import partial
from random import Random

import torch
from torch.testing import assert_close
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

OPERATORS = {".".join(filter(None, (it.name, it.variant_test_name))): it for it in op_db}

#: Both the relative and the absolute error. The narrow types round once or twice in their last bit.
_TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.float64: 1e-9}
_DEFAULT_TOLERANCE = 1e-4


def compare(name, dtype, *, gradients, most):
    """Each sample is also tried with gaps. Returns how many there were of each kind."""
    operator, kinds = OPERATORS[name], Counter()
    tolerance = _TOLERANCES.get(dtype, _DEFAULT_TOLERANCE)
    for sample in _samples_of(operator, dtype, gradients, most):
        try:
            expected = _evaluate(operator, sample, "cpu")
        except (RuntimeError, TypeError, ValueError):
            continue  # Some operators refuse gaps, and some gradients exist on CUDA alone.
        actual = _evaluate(operator, sample, "cuda")
        close = partial(assert_close, actual, rtol=tolerance, atol=tolerance, equal_nan=True)
        try:
            close(expected)
        except AssertionError:
            # The rounding error may be the CPU's, so its result in doubles has the last word.
            print(sample.summary())
            exact = _evaluate(operator, sample.transform(_doubled), "cpu")
            close(tree_map(_in_type_of, exact, expected))
        kinds.update(_kinds_of(sample))
    assert kinds
    return kinds


def _samples_of(operator, dtype, gradients, most):
    """Some operators have thousands, of which these are a random choice."""
    gradients &= operator.supports_autograd and dtype in operator.supported_backward_dtypes("cpu")
    samples = list(operator.sample_inputs("cpu", dtype, requires_grad=gradients))
    for sample in Random(0).sample(samples, min(most, len(samples))):
        if not (sample.kwargs.get("dropout_p") or sample.kwargs.get("sparse")):
            yield sample
            if "as_strided" not in operator.name:
                yield sample.noncontiguous()


def _evaluate(operator, sample, device):
    """The results, and the inputs' gradients if there are any."""
    call = sample.input, sample.args, sample.kwargs
    first, arguments, options = tree_map_only(torch.Tensor, lambda it: _moved(it, device), call)
    if "device" in options:
        options["device"] = device
    if operator.name == "tensor_split":
        arguments = sample.args  # Its positions must be on the CPU, as for CUDA.
    results = tree_leaves(operator(first, *arguments, **options))
    inputs = list(filter(_has_gradient, tree_leaves((first, arguments, options))))
    outputs = list(filter(_has_gradient, results))
    gradients = ()
    if inputs and outputs:
        generator = torch.Generator().manual_seed(0)
        seeds = [
            torch.randn(it.shape, generator=generator).to(it.device, it.dtype) for it in outputs
        ]
        gradients = torch.autograd.grad(outputs, inputs, seeds, allow_unused=True)
    return tree_map_only(torch.Tensor, lambda it: it.detach().cpu(), (results, gradients))


def _moved(value, device):
    """A copy with the same strides and offset, in a storage of the same size."""
    if value.layout != torch.strided:
        return value.to(device)
    whole = torch.empty(0, dtype=value.dtype).set_(value.untyped_storage()).to(device, copy=True)
    copy = whole.as_strided(value.shape, value.stride(), value.storage_offset())
    return copy.requires_grad_(value.requires_grad)


def _doubled(value):
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return value.detach().double().requires_grad_(value.requires_grad) if is_float else value


def _in_type_of(value, other):
    return value.to(other.dtype) if isinstance(value, torch.Tensor) else value


def _has_gradient(value):
    return isinstance(value, torch.Tensor) and value.requires_grad


def _kinds_of(sample):
    leaves = tree_leaves((sample.input, sample.args))
    tensors = [it for it in leaves if isinstance(it, torch.Tensor)]
    kinds = {
        "samples": True,
        "non-contiguous": any(not it.is_contiguous() for it in tensors),
        "empty": any(not it.numel() for it in tensors),
        "broadcast": sample.broadcasts_input,
    }
    return [kind for kind, holds in kinds.items() if holds]
