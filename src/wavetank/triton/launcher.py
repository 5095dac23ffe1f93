"""Loads the code objects that Triton has compiled, and packs the arguments of their launches."""

import struct
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from triton.backends.amd.driver import expand_signature, make_tensordesc_arg

from wavetank.binary.kernel import LARGEST_GROUP
from wavetank.gpu.module import Kernel
from wavetank.isa.targets import WAVE_SIZE
from wavetank.torch import device_module, state

_PACKING = {
    "i1": "?",
    "i8": "b",
    "i16": "h",
    "i32": "i",
    "i64": "q",
    "u1": "?",
    "u8": "B",
    "u16": "H",
    "u32": "I",
    "u64": "Q",
    "fp16": "e",
    "bf16": "H",
    "fp32": "f",
    "f32": "f",
    "fp64": "d",
}


class Utilities:
    def get_device_properties(self, device: int) -> dict[str, object]:
        gpu, properties = state.runtime().properties, device_module.get_device_properties(device)
        return {
            "arch": gpu.target,
            "warpSize": WAVE_SIZE,
            "max_shared_mem": gpu.lds_size,
            "max_num_regs": properties.regs_per_multiprocessor,
            "multiprocessor_count": gpu.compute_units,
            "max_threads_per_sm": properties.max_threads_per_multi_processor,
            "sm_clock_rate": gpu.clock_mhz * 1000,
            "mem_clock_rate": gpu.memory_clock_mhz * 1000,
            "mem_bus_width": gpu.memory_bus_bits,
            "cooperativeLaunch": 1,
        }

    def load_binary(
        self, name: str, code_object: bytes, lds: int, device: int
    ) -> tuple[Kernel, Kernel, int, int, int]:
        """The module, the function, its registers and spills, and its largest work-group."""
        kernel = state.runtime().load(code_object, name)
        code = kernel._code
        return kernel, kernel, code.vgprs or 0, code.vgpr_spills or 0, LARGEST_GROUP


class Launcher:
    """Launches one compiled kernel."""

    def __init__(self, source: Any, metadata: Any) -> None:
        self._signature = tuple(source.signature.values())
        self._group_size: int = metadata.num_warps * WAVE_SIZE
        self._lds: int = metadata.shared
        expanded = expand_signature([kind for kind, _ in _leaves(self._signature)], None)
        self._kinds: list[str] = expanded
        self._layout = struct.Struct(
            "".join("Q" if kind.startswith("*") else _PACKING[kind] for kind in expanded)
        )

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        kernel: Kernel,
        packed_metadata: object,
        launch_metadata: object,
        enter_hook: Any,
        exit_hook: Any,
        *arguments: object,
    ) -> None:
        values: list[Any] = []
        for kind, argument in _leaves(self._signature, arguments):
            is_descriptor = kind.startswith("tensordesc")
            values += make_tensordesc_arg(argument, None, None) if is_descriptor else [argument]
        pairs = enumerate(zip(self._kinds, values, strict=True))
        content = self._layout.pack(*(_encoded(index, *pair) for index, pair in pairs))
        if enter_hook:
            enter_hook(launch_metadata)
        if x * y * z:
            operator = state.running.operator or "triton.jit"
            state.runtime().launch(
                kernel, (x, y, z), self._group_size, self._lds, content, operator
            )
        if exit_hook:
            exit_hook(launch_metadata)


def _leaves(kinds: tuple[Any, ...], values: Iterable[Any] = ()) -> Iterator[tuple[str, Any]]:
    """The arguments that reach the kernel, with tuples taken apart."""
    remaining = iter(values)
    for kind in kinds:
        value = next(remaining, None)
        if isinstance(kind, tuple):
            yield from _leaves(kind, value or ())
        elif kind != "constexpr":
            yield kind, value


def _encoded(index: int, kind: str, value: Any) -> Any:
    if kind == "bf16":
        return torch.tensor(value, dtype=torch.bfloat16, device="cpu").view(torch.uint16).item()
    if kind in ("fp16", "fp32", "f32"):
        # `struct` refuses what C rounds to infinity.
        return torch.tensor(
            value, dtype=torch.half if kind == "fp16" else torch.float, device="cpu"
        ).item()
    if not kind.startswith("*") or isinstance(value, int):
        return value
    if value is None:
        return 0
    if getattr(getattr(value, "device", None), "type", None) == "cpu":
        raise ValueError(
            f"Pointer argument (at {index}) cannot be accessed from Triton (cpu tensor?)"
        )
    return value.data_ptr()
