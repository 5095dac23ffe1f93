"""The layout of rows, against the widths and the order of gem5's text output."""

import statistics

import pytest

from wavetank.results.stats.format import child, distribution, scalar
from wavetank.results.totals import Samples


def samples(values, width=2, count=3):
    buckets = [min(value // width, count - 1) for value in values]
    squares = sum(value * value for value in values)
    counts = [buckets.count(bucket) for bucket in range(count)]
    return Samples(len(values), sum(values), squares, min(values), max(values), counts)


def cells(rows):
    return {
        name.removeprefix("d::"): rest
        for name, *rest in (row.split("#")[0].split() for row in rows)
    }


@pytest.mark.parametrize(
    ("value", "text"), [(7, "7"), (7.0, "7"), (0.5, "0.500000"), (float("nan"), "nan")]
)
def test_a_scalar(value, text):
    expected = "a.b".ljust(40) + " " + text.rjust(12) + " " * 22 + " # What (Unspecified)\n"
    assert scalar("a.b", value, "What") == expected


def test_a_distribution():
    values = [1, 2, 3, 5]
    assert list(cells(distribution("d", "", samples(values), 2)).items()) == [
        ("samples", ["4"]),
        ("mean", ["2.750000"]),
        ("stdev", [f"{statistics.stdev(values):.6f}"]),
        ("underflows", ["0", "0.00%", "0.00%"]),
        ("0-1", ["1", "25.00%", "25.00%"]),
        ("2-3", ["2", "50.00%", "75.00%"]),
        ("4-5", ["1", "25.00%", "100.00%"]),
        ("overflows", ["0", "0.00%", "100.00%"]),
        ("min_value", ["1"]),
        ("max_value", ["5"]),
        ("total", ["4"]),
    ]


def test_one_line_with_a_sample_beyond_the_last_bucket():
    rows = cells(distribution("d", "", samples([1, 6]), 2, scale=10, one_line=True))
    assert list(rows)[:4] == ["bucket_size", "min_bucket", "max_bucket", "samples"]
    assert (rows["bucket_size"], rows["max_bucket"], rows["max_value"]) == (["20"], ["39"], ["60"])
    assert " ".join(rows["d"]) == "| 1 50.00% 50.00% | 0 0.00% 50.00%"
    assert rows["overflows"] == ["1", "50.00%", "100.00%"]


@pytest.mark.parametrize(
    ("count", "name"), [(1, "CUs"), (10, "CUs0"), (11, "CUs00"), (304, "CUs000")]
)
def test_children_are_padded(count, name):
    assert child("CUs", 0, count) == name
