"""Runs the stages of Triton's AMD back end, without its driver and its cache."""

from collections.abc import Callable, Sequence
from typing import Any

import triton
from triton._C.libtriton import ir
from triton.backends.amd.compiler import HIPBackend
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from wavetank.isa.targets import WAVE_SIZE


def compile_function(
    function: Callable[..., None], parameters: Sequence[tuple[str, str]], target: str, waves: int
) -> tuple[bytes, int]:
    """The code object, and the LDS that it needs."""
    signature = {name: kind.removesuffix(":16") for name, kind in parameters}
    hints = {
        (index,): [["tt.divisibility", 16]]
        for index, (_, kind) in enumerate(parameters)
        if kind.endswith(":16")
    }
    source = ASTSource(triton.JITFunction(function), signature, attrs=hints)
    backend = HIPBackend(GPUTarget("hip", target, WAVE_SIZE))
    options = backend.parse_options(
        {"num_warps": waves, "num_stages": 1, "sanitize_overflow": False, "arch": target}
    )
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    module = source.make_ir(
        backend.target,
        options,
        backend.get_codegen_implementation(options),
        backend.get_module_map(),
        context,
    )
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    metadata = dict(vars(options))
    for stage in stages.values():
        module = stage(module, metadata)
    return module, metadata["shared"]
