"""The driver that Triton chooses when the simulated GPU is there.

Any version of Triton may import this, so it depends on nothing of Triton's until it is active.
"""

import os
import sys
from collections.abc import Callable
from typing import Any

from triton.backends.driver import DriverBase

from wavetank.driver.protocol import SOCKET_VARIABLE
from wavetank.torch.after_import import after_import
from wavetank.triton import benchmark


@DriverBase.register
class Driver:
    def __init__(self) -> None:
        import torch

        from wavetank.torch import enable
        from wavetank.triton.launcher import Launcher, Utilities

        if not hasattr(torch, "wavetank"):
            enable()
        self.utils = Utilities()
        self.launcher_cls = Launcher

    @staticmethod
    def is_active() -> bool:
        if SOCKET_VARIABLE not in os.environ:
            return hasattr(sys.modules.get("torch"), "wavetank")
        import torch

        return torch.version.hip is None

    def get_current_target(self) -> Any:
        from triton.backends.compiler import GPUTarget

        properties = self.get_device_interface().get_device_properties()
        return GPUTarget("hip", properties.gcnArchName, properties.warp_size)

    def get_device_interface(self) -> Any:
        from wavetank.torch import device_module

        return device_module

    def get_active_torch_device(self) -> Any:
        return self.get_device_interface().current_stream().device

    def get_device_capability(self, device: object = None) -> Any:
        return self.get_device_interface().get_device_capability(device)

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: int) -> None:
        self.get_device_interface().set_device(device)

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_benchmarker(self) -> Callable[..., Any]:
        return benchmark.do_bench

    def map_python_to_cpp_type(self, kind: str) -> Any:
        from triton.backends.amd.driver import ty_to_cpp

        return ty_to_cpp(kind)


after_import("triton.testing", lambda: benchmark.stand_in(Driver.is_active))
