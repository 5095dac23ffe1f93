"""The script behind the part `frameworks`: Triton and PyTorch on the GPU, beside PyTorch's CPU.

    wavetank run -- python -m bench.framework_work [NAME ...] < /dev/null

It warms up until standard input ends, as `bench.steady` wants.
"""

import copy
import json
import select
import sys
import timeit
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch.nn import functional

from examples.ml import nanogpt

_ROUNDS = 5
_SMALL_LAUNCHES = 200


class Work(NamedTuple):
    """Both sides return their result, and those must agree within `tolerance`."""

    on_gpu: Callable[[], torch.Tensor]
    on_cpu: Callable[[], torch.Tensor]
    tolerance: float
    #: How many calls are timed together.
    calls: int = 1


@triton.jit
def _matmul(a, b, product, SIZE: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = (tl.program_id(1) * TILE + tl.arange(0, TILE))[:, None] * SIZE
    columns = (tl.program_id(0) * TILE + tl.arange(0, TILE))[None, :]
    sums = tl.zeros((TILE, TILE), tl.float32)
    for start in range(0, SIZE, DEPTH):
        k = start + tl.arange(0, DEPTH)
        sums += tl.dot(tl.load(a + rows + k[None, :]), tl.load(b + k[:, None] * SIZE + columns))
    tl.store(product + rows + columns, sums)


@triton.jit
def _attention(queries, keys, values, output, length, WIDTH: tl.constexpr, TILE: tl.constexpr):
    """Softmax is taken a tile of keys at a time, as in FlashAttention."""
    head = tl.program_id(1) * length * WIDTH
    tile = head + tl.arange(0, TILE)[:, None] * WIDTH + tl.arange(0, WIDTH)[None, :]
    own = tile + tl.program_id(0) * TILE * WIDTH
    query = tl.load(queries + own)
    peak, total = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    sums = tl.zeros((TILE, WIDTH), tl.float32)
    for start in range(0, length * WIDTH, TILE * WIDTH):
        scores = tl.dot(query, tl.load(keys + tile + start).T) * WIDTH**-0.5
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fading = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        peak, total = higher, total * fading + tl.sum(weights, 1)
        sums = tl.dot(
            weights.to(tl.float16), tl.load(values + tile + start), sums * fading[:, None]
        )
    tl.store(output + own, sums / total[:, None])


@triton.jit
def _double(source, destination):
    tl.store(destination, 2 * tl.load(source))


def _triton_matmul() -> Work:
    size, tile = 1024, 128
    a, b = torch.randint(16, (2, size, size)).float()
    arguments = a.half().cuda(), b.half().cuda(), torch.empty(size, size, device="cuda")
    launch = partial(_matmul[size // tile, size // tile], SIZE=size, TILE=tile, DEPTH=32)
    return Work(partial(_last_argument_after, launch, arguments), partial(torch.mm, a, b), 0)


def _triton_attention() -> Work:
    heads, length, width, tile = 8, 512, 64, 64
    inputs = torch.randn(3, 1, heads, length, width).half()
    arguments = *inputs.cuda(), torch.empty(inputs.shape[1:], device="cuda")
    launch = partial(_attention[length // tile, heads], length=length, WIDTH=width, TILE=tile)
    on_cpu = partial(functional.scaled_dot_product_attention, *inputs.float())
    return Work(partial(_last_argument_after, launch, arguments), on_cpu, 1e-3)


def _nanogpt_step() -> Work:
    symbols, context = 65, 64
    model = nanogpt.Gpt(symbols, context, width=128, layers=2, heads=4)
    batch = torch.randint(symbols, (8, context + 1))

    def step_on(device: str) -> Callable[[], torch.Tensor]:
        own = copy.deepcopy(model).to(device)
        # With a rate of 0 the work is the same, and so is the result of every step.
        optimizer = torch.optim.AdamW(own.parameters(), lr=0)

        def step() -> torch.Tensor:
            nanogpt.train_step(own, optimizer, batch.to(device))
            return own.tokens.weight.grad

        return step

    return Work(step_on("cuda"), step_on("cpu"), 1e-6)


def _triton_launches() -> Work:
    source = torch.randn(1)
    arguments = source.cuda(), torch.empty(1, device="cuda")
    on_gpu = partial(_last_argument_after, _double[(1,)], arguments)
    return Work(on_gpu, partial(source.mul, 2), 0, _SMALL_LAUNCHES)


def _pytorch_launches() -> Work:
    source = torch.randn(64)
    on_gpu, on_cpu = (partial(it.add, it) for it in (source.cuda(), source))
    return Work(on_gpu, on_cpu, 0, _SMALL_LAUNCHES)


def _last_argument_after(
    launch: Callable[..., object], arguments: tuple[torch.Tensor, ...]
) -> torch.Tensor:
    launch(*arguments)
    return arguments[-1]


_WORK = {
    "matmul": _triton_matmul,
    "attention": _triton_attention,
    "nanogpt": _nanogpt_step,
    "triton-launch": _triton_launches,
    "pytorch-launch": _pytorch_launches,
}


def _best_seconds(work: Callable[[], torch.Tensor], calls: int) -> float:
    def call_and_wait() -> None:
        for _ in range(calls):
            work()
        torch.cuda.synchronize()

    return min(timeit.repeat(call_and_wait, number=1, repeat=_ROUNDS)) / calls


def main() -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    chosen = {name: _WORK[name]() for name in sys.argv[1:] or _WORK}
    for work in chosen.values():
        work.on_gpu()
    print("warming up", flush=True)
    while not select.select([sys.stdin], [], [], 0)[0]:
        for work in chosen.values():
            work.on_gpu()
    figures = {}
    for name, (on_gpu, on_cpu, tolerance, calls) in chosen.items():
        figures[name] = _best_seconds(on_gpu, calls), _best_seconds(on_cpu, calls)
        torch.testing.assert_close(on_gpu().cpu(), on_cpu(), rtol=0, atol=tolerance)
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
