"""Reads a results folder as a user's script would."""

import csv
import re

_DUMP = re.compile(
    r"\n-{10} Begin Simulation Statistics -{10}\n(.*?)\n"
    r"\n-{10} End Simulation Statistics   -{10}\n",
    re.DOTALL,
)


def kernel_rows(folder):
    with open(folder / "kernels.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def dumps(path):
    """Each dump of a stats.txt, as numbers by name. A one-line distribution is a list."""
    text = path.read_text()
    assert not _DUMP.sub("", text)
    return [dict(map(_statistic, body.split("\n"))) for body in _DUMP.findall(text)]


def total(dump, pattern):
    values = [value for name, value in dump.items() if re.fullmatch(pattern, name)]
    assert values, pattern
    return sum(values)


def _statistic(line):
    row, *buckets = line.partition(" # ")[0].split("|")
    name, *values = row.split()
    return name, [int(bucket.split()[0]) for bucket in buckets] or float(values[0])
