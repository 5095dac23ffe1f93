"""Routes each operator on the device to a kernel, to a decomposition, or else to the CPU."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._pytree import tree_map_only

from wavetank.torch import fallbacks, state
from wavetank.torch.kernels.types import Unsupported
from wavetank.torch.operators import IMPLEMENTATIONS
from wavetank.torch.operators.memory import download_with_strides
from wavetank.torch.operators.support import fit_out
from wavetank.torch.private.overloads import Overload, functional_form, schema_of
from wavetank.torch.private.tensors import DEVICE, as_on_cpu

_Key = torch._C.DispatchKey
#: What an operator is made of is neither differentiated nor cast again.
_ABOVE_KERNELS = torch._C.DispatchKeySet(_Key.AutocastPrivateUse1).add(_Key.AutogradFunctionality)


class _Decomposing(threading.local):
    """A decomposition may lead back to its own operator."""

    def __init__(self) -> None:
        self.overloads: set[Overload] = set()


_decomposing = _Decomposing()


def register(aten: torch.library.Library, everything: torch.library.Library) -> None:
    for overload in IMPLEMENTATIONS:
        aten.impl(overload, partial(serve, overload), "PrivateUse1")
    everything.fallback(serve, "PrivateUse1")
    # Module.to keeps a parameter's identity, and so tied weights, only if this allows it.
    for key in ("PrivateUse1", "AutogradPrivateUse1"):
        aten.impl("_has_compatible_shallow_copy_type", _can_share_identity, key)


def _can_share_identity(tensor: torch.Tensor, other: torch.Tensor) -> bool:
    return all(
        each.layout == torch.strided and each.device.type in ("cpu", state.DEVICE_TYPE)
        for each in (tensor, other)
    )


def serve(overload: Overload, /, *arguments: Any, **options: Any) -> Any:
    with (
        state.operator(schema_of(overload).name),
        torch._C._ExcludeDispatchKeyGuard(_ABOVE_KERNELS),
        torch._C.DisableTorchFunction(),
    ):
        return _route(overload, arguments, options)


def _route(overload: Overload, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    try:
        return _implementation(overload)(*arguments, **options)
    except Unsupported as unsupported:
        reason = str(unsupported)
    return _on_cpu(overload, reason, arguments, options)


def _implementation(overload: Overload) -> Callable[..., Any]:
    if overload in IMPLEMENTATIONS:
        return IMPLEMENTATIONS[overload]
    if overload.is_view:
        return partial(as_on_cpu, overload)
    if overload.namespace != "aten" and overload.has_kernel_for_dispatch_key(_Key.CUDA):
        return partial(overload.redispatch, torch._C.DispatchKeySet(_Key.CUDA))
    functional = functional_form(overload)
    if functional in IMPLEMENTATIONS or _can_decompose(functional):
        return partial(_written_back, overload, functional)
    if _can_decompose(overload):
        return partial(_decomposed, overload)
    raise Unsupported("it has no kernel")


def _can_decompose(overload: Overload | None) -> bool:
    return overload in decomposition_table and overload not in _decomposing.overloads


def _decomposed(overload: Overload, /, *arguments: Any, **options: Any) -> Any:
    _decomposing.overloads.add(overload)
    try:
        result = decomposition_table[overload](*arguments, **options)
    finally:
        _decomposing.overloads.remove(overload)
    if result is NotImplemented:
        raise Unsupported("its decomposition does not take these arguments")
    if schema_of(overload).mutated:
        return result
    # Decompositions are written for compilers, and may return a view of an input.
    inputs = {each.untyped_storage() for each in arguments if isinstance(each, torch.Tensor)}
    return tree_map_only(
        torch.Tensor,
        lambda each: each.clone() if each.untyped_storage() in inputs else each,
        result,
    )


def _written_back(
    overload: Overload, functional: Overload, /, *arguments: Any, **options: Any
) -> Any:
    schema = schema_of(overload)
    targets = [options.pop(name) for name in schema.outs] or [arguments[0]]
    results = _implementation(functional)(*arguments, **options)
    for target, result in zip(targets, results if len(targets) > 1 else [results], strict=True):
        if result is not None:
            fit_out(target, result.shape, result.dtype, resize=not schema.in_place).copy_(result)
    return tuple(targets) if len(targets) > 1 else targets[0]


def _on_cpu(
    overload: Overload, reason: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    schema = schema_of(overload)
    fallbacks.note(schema.name, reason)
    originals: dict[int, torch.Tensor] = {}

    def to_cpu(value: Any) -> Any:
        if isinstance(value, torch.device):
            return torch.device("cpu")
        copy = value if value.is_cpu else download_with_strides(value)
        originals[id(copy)] = value
        return copy

    moved = tree_map_only((torch.Tensor, torch.device), to_cpu, (arguments, options))
    results = overload(*moved[0], **moved[1])
    named = schema.bind(*moved)
    for name in schema.mutated:
        for copy in named[name] if isinstance(named[name], list) else [named[name]]:
            if copy is not None:
                originals[id(copy)].resize_(copy.shape).copy_(copy)
    return tree_map_only(
        torch.Tensor,
        lambda each: originals[id(each)] if id(each) in originals else each.to(DEVICE),
        results,
    )
