"""A sweep's folder: a results folder for each point, and the table of them all."""

import contextlib
import csv
import io
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from wavetank.config import to_toml
from wavetank.results.folder import CONFIG, KERNELS, replace_file
from wavetank.results.spreadsheet import as_text
from wavetank.study.sweep.points import Point

FORMAT_VERSION = 1
DESCRIPTION, TABLE, PLOT = "sweep.json", "sweep.csv", "sweep.svg"
#: It is written last, and says what the files beside it are the results of.
_FINGERPRINT = "fingerprint"


class SweepFolder:
    def __init__(self, path: Path, checkpoint: str, points: Sequence[Point]) -> None:
        self._path, self._checkpoint, self._points = path, checkpoint, points
        #: By their labels: the points that have results, and why others have none.
        self.done = {point.label for point in points if self._has(point)}
        self.failures: dict[str, str] = {}

    def add(self, point: Point, files: Mapping[str, bytes]) -> None:
        folder = self._folder_of(point)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / _FINGERPRINT).unlink(missing_ok=True)
        for name, content in files.items():
            (folder / Path(name).name).write_bytes(content)
        replace_file(folder / CONFIG, to_toml(point.gpu))
        replace_file(folder / _FINGERPRINT, point.fingerprint)
        self.done.add(point.label)

    def rows(self) -> Iterator[tuple[Point, dict[str, str]]]:
        for point in self._points:
            if point.label in self.done:
                with (self._folder_of(point) / KERNELS).open(encoding="utf-8", newline="") as file:
                    yield from ((point, row) for row in csv.DictReader(file))

    def write_description(self, *, finished: bool) -> None:
        description = {
            "format_version": FORMAT_VERSION,
            "checkpoint": self._checkpoint,
            "points": len(self._points),
            "done": len(self.done),
            "failures": self.failures,
            "finished": finished,
        }
        replace_file(self._path / DESCRIPTION, json.dumps(description, indent=2) + "\n")

    def write_table(self) -> None:
        """GPUs may differ in their columns, and each has empty cells for those that it lacks."""
        rows = [
            {key: as_text(value) for key, value in point.values.items()} | row
            for point, row in self.rows()
        ]
        columns = dict.fromkeys(self._points[0].values)
        for row in rows:
            columns |= dict.fromkeys(row) if row.keys() - columns.keys() else {}
        text = io.StringIO()
        writer = csv.DictWriter(text, list(columns), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        replace_file(self._path / TABLE, text.getvalue())

    def _folder_of(self, point: Point) -> Path:
        return self._path / "points" / point.folder_name

    def _has(self, point: Point) -> bool:
        folder = self._folder_of(point)
        with contextlib.suppress(OSError, UnicodeError):
            is_same = (folder / _FINGERPRINT).read_text() == point.fingerprint
            return is_same and (folder / KERNELS).is_file()
        return False
