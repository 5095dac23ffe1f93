"""Tells Dynamo, the front end of `torch.compile`, of the device."""

from typing import Any

import torch
from torch._dynamo import device_interface, output_graph

from wavetank.torch import device_module
from wavetank.torch.private.cuda import translated
from wavetank.torch.state import DEVICE_TYPE


class Interface(device_interface.DeviceInterface):
    class Worker:
        set_device = staticmethod(device_module.set_device)
        current_device = staticmethod(device_module.current_device)
        get_device_properties = staticmethod(device_module.get_device_properties)

    device = staticmethod(device_module.device)
    current_device = staticmethod(device_module.current_device)
    set_device = staticmethod(device_module.set_device)
    device_count = staticmethod(device_module.device_count)
    is_available = staticmethod(device_module.is_available)
    synchronize = staticmethod(device_module.synchronize)
    is_bf16_supported = staticmethod(device_module.is_bf16_supported)
    memory_allocated = staticmethod(device_module.memory_allocated)
    exchange_device = maybe_exchange_device = get_raw_stream = staticmethod(lambda index: 0)
    is_triton_capable = staticmethod(lambda device=None: True)

    @staticmethod
    def get_compute_capability(device: object = None) -> str:
        return device_module.get_device_properties(device).gcnArchName


def register() -> None:
    for name in (DEVICE_TYPE, f"{DEVICE_TYPE}:0"):
        device_interface.register_interface_for_device(name, Interface)
    create_proxy = output_graph.SubgraphTracer.create_proxy

    def create_translated(
        tracer: object, kind: str, target: Any, args: Any, kwargs: Any, *rest: Any, **more: Any
    ) -> Any:
        """A traced factory does not reach the dispatcher's redirection of `"cuda"`."""
        if "device" in kwargs:
            kwargs = {**kwargs, "device": translated(kwargs["device"])}
        if kind == "call_method" and target == "to":
            args = tuple(map(translated, args))
        return create_proxy(tracer, kind, target, args, kwargs, *rest, **more)

    output_graph.SubgraphTracer.create_proxy = create_translated
    # Dynamo fuses a script's own Triton kernels into its graphs only if it believes in Triton.
    torch.utils._triton.has_triton.__wrapped__.__code__ = (lambda: True).__code__
    torch.utils._triton.has_triton.cache_clear()
