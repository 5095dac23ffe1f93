"""Makes Inductor write Triton kernels for the device, as it does for a ROCm build.

Products and convolutions stay calls of the eager operators, as they stay calls of rocBLAS there.
"""

import hashlib
from typing import Any

import torch
from torch._inductor import config, utils
from torch._inductor.codecache import CacheBase
from torch._inductor.codegen import common
from torch._inductor.codegen.triton import TritonScheduling
from torch._inductor.codegen.wrapper import PythonWrapperCodegen
from torch._inductor.runtime.hints import DeviceProperties
from torch._inductor.runtime.triton_heuristics import CachingAutotuner

from wavetank.torch import device_module, state
from wavetank.torch.private.dynamo import Interface
from wavetank.torch.state import DEVICE_TYPE
from wavetank.torch.versions import VERSIONS

_MOST_WAVES = 16


class _Calls(common.DeviceOpOverrides):
    """What the generated Python calls."""

    def import_get_raw_stream_as(self, name: str) -> str:
        return f"{name} = lambda index: 0"

    def set_device(self, index: int) -> str:
        return f"torch.{DEVICE_TYPE}.set_device({index})"

    def synchronize(self) -> str:
        return f"torch.{DEVICE_TYPE}.synchronize()"

    def device_guard(self, index: int) -> str:
        return f"torch.{DEVICE_TYPE}.device({index})"


class _Scheduling(TritonScheduling):
    """Without templates for products, which `max-autotune` would time hundreds of times each."""

    @classmethod
    def get_backend_features(cls, device: torch.device) -> Any:
        features = super().get_backend_features(device).copy()
        features.discard(common.BackendFeature.TRITON_TEMPLATES)
        return features


def register() -> None:
    utils.GPU_TYPES.append(DEVICE_TYPE)
    common.register_backend_for_device(DEVICE_TYPE, _Scheduling, PythonWrapperCodegen)
    common.register_device_op_overrides(DEVICE_TYPE, _Calls())
    # A worker process would not have the device, and the static launcher is CUDA's.
    config.compile_threads = 1
    config.use_static_cuda_launcher = False
    # Each of these would time candidates on the GPU while compiling.
    config.dynamic_scale_rblock = False
    config.shape_padding = False
    config.layout_optimization = False
    # Cached code holds the GPU's target and size, so they must be part of its key.
    CacheBase.get_system = staticmethod(_describe_system)
    _describe_as_hip()
    _keep_one_configuration()
    _name_launches()


def _describe_system() -> dict[str, str]:
    description = repr((VERSIONS, device_module.get_device_properties()))
    return {"hash": hashlib.sha256(description.encode()).hexdigest()}


def _describe_as_hip() -> None:
    create = DeviceProperties.create

    def create_as_hip(device: torch.device) -> Any:
        properties = create(device)
        return properties._replace(type="hip") if device.type == DEVICE_TYPE else properties

    DeviceProperties.create = staticmethod(create_as_hip)
    CachingAutotuner.get_device_interface = lambda self: Interface


def _keep_one_configuration() -> None:
    """Inductor would launch each kernel hundreds of times to choose among several."""
    precompile = CachingAutotuner._precompile_worker

    def precompile_first(tuner: Any) -> None:
        tuner.inductor_meta["coordinate_descent_tuning"] = False
        if tuner.configs:
            tuner.configs = tuner.configs[:1]
            tuner.configs[0].num_warps = min(tuner.configs[0].num_warps, _MOST_WAVES)
        precompile(tuner)

    CachingAutotuner._precompile_worker = precompile_first


def _name_launches() -> None:
    run = CachingAutotuner.run

    def run_as_operator(*arguments: Any, **options: Any) -> Any:
        with state.operator("torch.compile"):
            return run(*arguments, **options)

    CachingAutotuner.run = run_as_operator
