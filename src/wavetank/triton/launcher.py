"""Loads the code objects that Triton has compiled, and packs the arguments of their launches."""

import struct
from collections.abc import Iterable, Iterator
from ctypes import c_float
from typing import Any

from triton.backends.amd.driver import expand_signature, make_tensordesc_arg

from wavetank.gpu.module import Kernel
from wavetank.isa.targets import WAVE_SIZE
from wavetank.torch import device_module, state

_PACKING = {
    "i1": "?",
    "i8": "B",
    "i16": "H",
    "i32": "I",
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
_NARROW_INTEGERS = frozenset(("i8", "i16", "i32", "u8", "u16", "u32"))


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
        scratch_dwords = code.descriptor.private_segment_fixed_size // 4
        return kernel, kernel, code.vgprs or 0, scratch_dwords, code.max_group_size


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
    """Numbers are narrowed as Triton's own launcher does it: by C's casts, and bf16 by a shift."""
    if kind in _NARROW_INTEGERS:
        return int(value) % (1 << int(kind[1:]))
    if kind == "bf16":
        return int.from_bytes(c_float(value), "little") >> 16
    if kind in ("fp32", "f32"):
        # `struct` refuses what C rounds to infinity.
        return c_float(value).value
    if not kind.startswith("*") or isinstance(value, int):
        return value
    if value is None:
        return 0
    if getattr(getattr(value, "device", None), "type", None) == "cpu":
        raise ValueError(
            f"Pointer argument (at {index}) cannot be accessed from Triton (cpu tensor?)"
        )
    return value.data_ptr()
