"""The text of gem5's `stats.txt`: dumps, scalars and distributions."""

import math
from collections.abc import Iterable, Iterator
from itertools import accumulate

from wavetank.results.totals import Samples

_BEGIN = "\n---------- Begin Simulation Statistics ----------\n"
_END = "\n---------- End Simulation Statistics   ----------\n"
_NO_UNIT = "Unspecified"
_NO_SHARES = " " * 21


def dump(rows: Iterable[str]) -> str:
    return _BEGIN + "".join(rows) + _END


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else math.nan


def child(name: str, index: int, count: int) -> str:
    """One of several like objects. All get as many digits as the last, and an only one none."""
    return f"{name}{index:0{len(str(count - 1))}}" if count > 1 else name


def scalar(name: str, value: float, meaning: str, unit: str = _NO_UNIT) -> str:
    return _row(name, f"{_number(value):>12} {_NO_SHARES}", meaning, unit)


def distribution(
    name: str, meaning: str, data: Samples, width: int, *, scale: float = 1, one_line: bool = False
) -> Iterator[str]:
    """The buckets are `width` wide, and samples are multiplied by `scale`.

    The last bucket of `data` has no end. If it holds samples beyond its width it is the overflow.
    """
    buckets, overflows = data.buckets, 0
    if data.most >= len(buckets) * width:
        *buckets, overflows = buckets
    head = _moments(data, scale)
    if one_line:
        end = len(buckets) * width * scale
        head = {"bucket_size": width * scale, "min_bucket": 0, "max_bucket": end - 1} | head
    yield from (scalar(f"{name}::{part}", value, meaning) for part, value in head.items())
    below, *cells, above = _cells([0, *buckets, overflows])
    yield _row(f"{name}::underflows", below, meaning)
    if one_line:
        yield f"{name:40}{''.join(f' |{cell}' for cell in cells)} # {meaning} ({_NO_UNIT})\n"
    else:
        for index, cell in enumerate(cells):
            yield _row(f"{name}::{index * width}-{(index + 1) * width - 1}", cell, meaning)
    yield _row(f"{name}::overflows", above, meaning)
    yield scalar(f"{name}::min_value", data.least * scale if data.samples else 0, meaning)
    yield scalar(f"{name}::max_value", data.most * scale, meaning)
    yield scalar(f"{name}::total", data.samples, meaning)


def _moments(data: Samples, scale: float) -> dict[str, float]:
    count = data.samples
    variance = ratio(count * data.squares - data.total**2, count * (count - 1))
    # The sum of the squares wraps at 64 bits, if latencies run to seconds.
    deviation = math.sqrt(variance) if variance >= 0 else math.nan
    return {"samples": count, "mean": ratio(data.total, count) * scale, "stdev": deviation * scale}


def _cells(counts: list[int]) -> list[str]:
    """Each count with its share and its running share, which an empty distribution lacks."""
    if not (total := sum(counts)):
        return [f"{0:12} {_NO_SHARES}"] * len(counts)
    return [
        f"{count:12} {count / total:10.2%} {running / total:10.2%}"
        for count, running in zip(counts, accumulate(counts), strict=True)
    ]


def _row(name: str, cell: str, meaning: str, unit: str = _NO_UNIT) -> str:
    return f"{name:40} {cell} # {meaning} ({unit})\n"


def _number(value: float) -> str:
    return str(int(value)) if value % 1 == 0 else f"{value:.6f}"
