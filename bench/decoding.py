"""Times the first launch of a very long kernel, and of a kernel among thousands."""

import random
import time

import wavetank
from bench.report import figure
from tests.support.assembly import Kernel, assemble

_INSTRUCTIONS = 20_000
_KERNELS = 3000
_TEMPLATES = (
    "v_fma_f32 v{0}, v{1}, v{2}, v{3}",
    "v_xor_b32 v{0}, v{1}, v{2}",
    "v_mul_f32 v{0}, s{1}, v{2}",
    "s_add_u32 s{0}, s{1}, {2}{3}",
    "v_cmp_lt_u32 vcc, v{0}, v{1}",
)


def report(target: str) -> None:
    generator = random.Random(1)

    def body(templates: list[str]) -> str:
        return "\n".join(it.format(*generator.choices(range(10, 100), k=4)) for it in templates)

    # The first kernel has the handlers made, which `start-up` measures.
    short, long = list(_TEMPLATES), generator.choices(_TEMPLATES, k=_INSTRUCTIONS)
    code = assemble(target, Kernel("short", body(short)), Kernel("long", body(long)))
    library = assemble(target, *(Kernel(f"k{n}", body(short)) for n in range(_KERNELS)))
    with wavetank.Gpu(target) as gpu:
        module = gpu.load(code)
        gpu.launch(module["short"], 1, 64)
        start = time.perf_counter()
        gpu.launch(module["long"], 1, 64)
        middle = time.perf_counter()
        gpu.launch(gpu.load(library)[f"k{_KERNELS - 1}"], 1, 64)
        end = time.perf_counter()
    figure(f"first launch of {_INSTRUCTIONS:,} instructions", middle - start, "s")
    figure(f"loading {_KERNELS:,} kernels and launching one", end - middle, "s")
