"""Tunes a Triton matrix product: one launch of each configuration. Nothing here knows of wavetank.

wavetank run --mode timing -- python examples/ml/tune_matmul.py
"""

import argparse

import torch
import triton
import triton.language as tl

CONFIGURATIONS = [
    triton.Config({"HEIGHT": height, "WIDTH": width, "DEPTH": depth}, num_warps=waves)
    for height, width, depth, waves in ((16, 16, 32, 1), (32, 32, 64, 2), (64, 64, 32, 4))
]


@triton.autotune(CONFIGURATIONS, key=["m", "n", "k"])
@triton.jit
def matmul_kernel(
    a, b, out, m, n, k, HEIGHT: tl.constexpr, WIDTH: tl.constexpr, DEPTH: tl.constexpr
):
    rows = tl.program_id(0) * HEIGHT + tl.arange(0, HEIGHT)[:, None]
    columns = tl.program_id(1) * WIDTH + tl.arange(0, WIDTH)[None, :]
    total = tl.zeros((HEIGHT, WIDTH), tl.float32)
    for start in range(0, k, DEPTH):
        inner = start + tl.arange(0, DEPTH)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0)
        total = tl.dot(left, right, total)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


def matmul(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    (m, k), n = a.shape, b.shape[1]
    out = a.new_empty((m, n))

    def grid(chosen: dict[str, int]) -> tuple[int, int]:
        return triton.cdiv(m, chosen["HEIGHT"]), triton.cdiv(n, chosen["WIDTH"])

    matmul_kernel[grid](a.contiguous(), b.contiguous(), out, m, n, k)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sizes", nargs="*", type=int, default=[128, 512])
    torch.manual_seed(0)
    for size in parser.parse_args().sizes:
        a, b = torch.randn(2, size, size).half()
        result = matmul(a.cuda(), b.cuda())
        torch.testing.assert_close(
            result.cpu(), (a.float() @ b.float()).half(), atol=1e-3, rtol=1e-3
        )
        print(f"{size} x {size} on {torch.cuda.get_device_name()}")
        for configuration, (milliseconds, *_) in matmul_kernel.configs_timings.items():
            tile = "x".join(map(str, configuration.kwargs.values()))
            rate = 2 * size**3 / milliseconds / 1e9
            mark = "  best" if configuration is matmul_kernel.best_config else ""
            print(f"  {tile:>9}  {milliseconds * 1000:8.2f} us  {rate:6.2f} TFLOP/s{mark}")


if __name__ == "__main__":
    main()
