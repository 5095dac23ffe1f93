"""Tells Dynamo, the front end of `torch.compile`, of the device."""

from functools import cache
from typing import Any

import torch
from torch._dynamo import device_interface, output_graph, trace_rules
from torch._dynamo.eval_frame import set_code_exec_strategy
from torch._dynamo.types import FrameAction, FrameExecStrategy
from torch._dynamo.variables import ConstantVariable, TensorVariable

from wavetank.torch import device_module
from wavetank.torch.callers import is_framework
from wavetank.torch.private import autocast, dispatch
from wavetank.torch.private.cuda_device import CUDA, translated
from wavetank.torch.private.cuda_tensors import MEMBERS
from wavetank.torch.private.tensors import DEVICE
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
        return create_proxy(tracer, kind, target, args, kwargs, *rest, **more)

    output_graph.SubgraphTracer.create_proxy = create_translated
    _show_cuda_to_scripts("device", CUDA)
    _show_cuda_to_scripts("is_cuda", True)
    _keep_out_of_the_device()
    # Dynamo fuses a script's own Triton kernels into its graphs only if it believes in Triton.
    torch.utils._triton.has_triton.__wrapped__.__code__ = (lambda: True).__code__
    torch.utils._triton.has_triton.cache_clear()


def _show_cuda_to_scripts(attribute: str, value: object) -> None:
    """A traced tensor says of its device what a real one does."""
    original = getattr(TensorVariable, f"method_attr_{attribute}")

    def look_up(tensor: Any, translator: Any) -> Any:
        if tensor.device == DEVICE and not is_framework(translator.f_globals):
            return ConstantVariable.create(value)
        return original(tensor, translator)

    setattr(TensorVariable, f"method_attr_{attribute}", look_up)


def _keep_out_of_the_device() -> None:
    """Dynamo compiles any Python that a compiled function reaches, and ours stands for C++."""
    trace_rules.add("wavetank")
    skip = FrameExecStrategy(FrameAction.SKIP, FrameAction.SKIP)
    for entry in (dispatch.serve, autocast.cast_and_call):
        set_code_exec_strategy(entry.__code__, skip)
    methods = trace_rules.get_tensor_method() | set(filter(callable, MEMBERS.values()))
    trace_rules.get_tensor_method = cache(lambda: methods)
