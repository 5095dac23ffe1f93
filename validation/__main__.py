"""The command line of `make validate`."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from validation import report
from validation.drawing import draw
from validation.families import FAMILIES, compare
from wavetank.config import parse_settings, preset_names
from wavetank.errors import UsageError


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m validation", description="Compare timing mode with real GPUs."
    )
    parser.add_argument(
        "families", nargs="*", metavar="FAMILY", help=f"any of {', '.join(FAMILIES)} (default: all)"
    )
    parser.add_argument("--gpu", action="append", choices=preset_names(), help="default: all")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument(
        "-d", type=Path, default=Path("build/validation"), metavar="DIR", help="for the results"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.families).difference(FAMILIES):
        parser.error(f"no family is named {min(unknown)}; choose from {', '.join(FAMILIES)}")
    try:
        arguments.settings = parse_settings(arguments.set)
    except UsageError as error:
        parser.error(str(error))
    arguments.runs = [
        (name, gpu)
        for name in dict.fromkeys(arguments.families or FAMILIES)
        for gpu in FAMILIES[name].measurements()
        if not arguments.gpu or gpu in arguments.gpu
    ]
    if not arguments.runs:
        parser.error("there are no measurements of those families on those GPUs")
    return arguments


def main() -> None:
    arguments = _parse_arguments()
    arguments.d.mkdir(parents=True, exist_ok=True)
    results = []
    with ProcessPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        work = partial(compare, settings=arguments.settings)
        for new in pool.map(work, *zip(*arguments.runs, strict=True)):
            results += new
            print(f"{new[0].family} on {new[0].gpu}: {report.mean_error(new):.1%}", file=sys.stderr)
            report.write_points(results, arguments.d / "points.csv")
    draw(results, arguments.d / "accuracy.svg")
    print(report.tables(results))
    print(f"Every point is in {arguments.d}/points.csv, and drawn in {arguments.d}/accuracy.svg.")


if __name__ == "__main__":
    main()
