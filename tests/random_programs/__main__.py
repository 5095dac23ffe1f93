"""The command line of `make test-random`."""

import argparse
import os
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.random_programs.comparison import LEVELS, differences
from tests.support import hip

_PROGRAMS_IN_A_FILE = 20


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m tests.random_programs",
        description="Compare the GPU with the host on random HIP programs, at -O0 and -O3.",
        epilog="Such programs also find bugs in compilers. Before you blame wavetank for a "
        "difference, repeat its seed alone with --first and --count, and read the GPU's code.",
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300, help="how many programs")
    parser.add_argument("--targets", nargs="+", default=hip.TARGETS)
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    if arguments.first < 0 or min(arguments.count, arguments.jobs) < 1:
        parser.error("--first must be at least 0, and --count and --jobs at least 1")
    return arguments


def main() -> int:
    arguments = _parse_arguments()
    seeds = range(arguments.first, arguments.first + arguments.count)
    files = [seeds[i : i + _PROGRAMS_IN_A_FILE] for i in range(0, len(seeds), _PROGRAMS_IN_A_FILE)]

    def check(batch: range) -> list[str]:
        return [text for level in LEVELS for text in differences(batch, level, arguments.targets)]

    failures = 0
    with ThreadPoolExecutor(arguments.jobs) as pool:
        for batch, found in zip(files, pool.map(check, files), strict=True):
            verdict = "FAILED" if found else "passed"
            print(f"seeds {batch[0]} to {batch[-1]}: {verdict}", *found, sep="\n", flush=True)
            failures += len(found)
    print(f"{len(seeds)} programs on {', '.join(arguments.targets)}: {failures} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
