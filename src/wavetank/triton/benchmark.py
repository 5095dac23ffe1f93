"""Triton's benchmarks from one call, since the simulated time has no noise to average out."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any


def do_bench(
    fn: Callable[[], object],
    warmup: float = 0,
    rep: float = 0,
    grad_to_none: Sequence[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> float | list[float]:
    """The time of the kernels that `fn` launches, in milliseconds, with no tensor in the L2."""
    from wavetank.torch import state

    if return_mode not in ("min", "max", "mean", "median", "all"):
        raise ValueError(f"there is no return_mode {return_mode!r}")
    runtime = state.runtime()
    state.warn_if_untimed()
    for tensor in grad_to_none or ():
        tensor.grad = None
    milliseconds = runtime.measure(fn) / 1e6
    if quantiles is not None:
        return milliseconds if len(quantiles) == 1 else [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" else milliseconds


def do_bench_cudagraph(
    fn: Callable[[], object], rep: float = 0, *arguments: Any, **options: Any
) -> float | list[float]:
    return do_bench(fn, 0, rep, *arguments, **options)


def stand_in(is_active: Callable[[], bool]) -> None:
    """Make `triton.testing` use these two whenever the simulated GPU is Triton's."""
    testing = sys.modules["triton.testing"]

    def replace(ours: Callable[..., Any]) -> None:
        theirs = getattr(testing, ours.__name__)

        @functools.wraps(theirs)
        def either(*arguments: Any, **options: Any) -> Any:
            return (ours if is_active() else theirs)(*arguments, **options)

        setattr(testing, ours.__name__, either)

    replace(do_bench)
    replace(do_bench_cudagraph)
