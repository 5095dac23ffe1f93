"""The command line of `make bench`."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from bench import (
    checks,
    decoding,
    frameworks,
    grids,
    overheads,
    pager,
    peer,
    products,
    study,
    throughput,
    timing,
    tracing,
    transfers,
)

_REPORTS: dict[str, Callable[[str], None]] = {
    "matrix-cores": products.report_matrix_cores,
    "rocblas": products.report_rocblas,
    "frameworks": frameworks.report,
    "start-up": overheads.report_start_up,
    "launches": overheads.report_launches,
    "copies": transfers.report,
    "grids": grids.report,
    "decoding": decoding.report,
    "waiting": overheads.report_waiting,
    "idle": overheads.report_idle,
    "ending": overheads.report_ending,
    "timing": timing.report,
}
#: These take minutes between them, and run only on request.
_FURTHER_REPORTS: dict[str, Callable[[str], None]] = {
    "tracing": tracing.report,
    "report": tracing.report_many,
    "fast-forward": study.report_fast_forward,
    "sampling": study.report_sampling,
    "checkpoint": study.report_checkpoint,
    "pager": pager.report,
    "checks": checks.report,
}
_USUAL_PARTS = ("kernels", *_REPORTS)
_PARTS = (*_USUAL_PARTS, *_FURTHER_REPORTS, "all", *throughput.KERNELS)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description="Measure wavetank.")
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"any of {', '.join(_PARTS)} (default: those up to {_USUAL_PARTS[-1]})",
    )
    parser.add_argument("--target", default="gfx90a", help="the GPU to compile for and run on")
    parser.add_argument("--threads", type=int, default=2, help="how many to compare with one")
    parser.add_argument("--rounds", type=int, default=15, help="timed rounds of each kernel")
    parser.add_argument(
        "--peer",
        type=Path,
        metavar="TINYGRAD",
        help="a checkout of tinygrad, to run the kernels on its emulator too",
    )
    arguments = parser.parse_args()
    if arguments.peer and not (arguments.peer / peer.EMULATOR).is_file():
        parser.error(f"{arguments.peer} has no {peer.EMULATOR}")
    if unknown := set(arguments.parts).difference(_PARTS):
        parser.error(f"no part is named {min(unknown)}; choose from {', '.join(_PARTS)}")
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be at least 1")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    parts = _PARTS if "all" in arguments.parts else arguments.parts or _USUAL_PARTS
    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{arguments.target} on {cores} cores at load average {load:.1f}")
    if kernels := [name for name in throughput.KERNELS if name in parts or "kernels" in parts]:
        print("\nKernels")
        throughput.report(arguments.target, kernels, arguments.threads, arguments.rounds)
        if arguments.peer:
            print("\nPeer")
            peer.report(arguments.peer, kernels, arguments.rounds)
    for name, report in (_REPORTS | _FURTHER_REPORTS).items():
        if name in parts:
            print(f"\n{name.capitalize()}")
            report(arguments.target)


if __name__ == "__main__":
    main()
