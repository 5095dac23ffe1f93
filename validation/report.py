"""Results as tables: the error by GPU and family, the worst cases, and every point."""

import csv
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from validation.families import APPLICATIONS, MICROBENCHMARKS, Result
from wavetank.config import preset_names

_WORST_CASES = 12


def mean_error(results: Sequence[Result]) -> float:
    return statistics.fmean(abs(result.error) for result in results)


def gpus_of(results: Sequence[Result]) -> list[str]:
    return [gpu for gpu in preset_names() if any(result.gpu == gpu for result in results)]


def tables(results: Sequence[Result]) -> str:
    """In Markdown, as docs/accuracy.md has them."""
    by_suite = [
        _errors(suite, chosen)
        for suite in (MICROBENCHMARKS, APPLICATIONS)
        if (chosen := [result for result in results if result.suite == suite])
    ]
    return "\n".join([*by_suite, _worst_cases(results)])


def write_points(results: Sequence[Result], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["family", "gpu", "point", "unit", "measured", "simulated", "error"])
        for result in results:
            values = result.measured, result.simulated, result.error
            place = result.family, result.gpu, _point(result), result.unit
            table.writerow([*place, *(f"{value:.6g}" for value in values)])


def _errors(suite: str, results: Sequence[Result]) -> str:
    """Each cell has the mean absolute error and the number of points."""
    gpus = gpus_of(results)

    def row(name: str, chosen: Sequence[Result]) -> list[str]:
        cells = ([result for result in chosen if result.gpu == gpu] for gpu in gpus)
        return [name, *(f"{mean_error(cell):.1%} ({len(cell)})" if cell else "" for cell in cells)]

    rows = [
        row(family, [result for result in results if result.family == family])
        for family in dict.fromkeys(result.family for result in results)
    ]
    return _markdown([suite.capitalize(), *gpus], [*rows, row("**all points**", results)])


def _worst_cases(results: Sequence[Result]) -> str:
    worst = sorted(results, key=lambda result: -abs(result.error))[:_WORST_CASES]
    rows = (
        [
            result.family,
            result.gpu,
            _point(result),
            f"{result.measured:.4g} {result.unit}",
            f"{result.error:+.0%}",
        ]
        for result in worst
    )
    return _markdown(["Worst cases", "GPU", "Point", "Measured", "Error"], rows)


def _point(result: Result) -> str:
    return " ".join(f"{key}={value}" for key, value in result.point.items())


def _markdown(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
