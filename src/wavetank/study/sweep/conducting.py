"""A whole sweep, for the command line and for Python."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from wavetank.errors import UsageError, WavetankError
from wavetank.results.folder import cannot_write, locked, replace_file
from wavetank.study.checkpoint.file import Checkpoint
from wavetank.study.replay import check_replay
from wavetank.study.selection import Selection
from wavetank.study.sweep.folder import PLOT, TABLE, SweepFolder
from wavetank.study.sweep.points import Point, points_of

if TYPE_CHECKING:
    from distributed import Client

_PACKAGES = ("distributed", "matplotlib", "tqdm")
#: Rewriting the table as points end may take one part in so many of the time.
_TABLE_SHARE = 20


def sweep(
    checkpoint: str | os.PathLike[str],
    vary: Mapping[str, Iterable[object]],
    directory: str | os.PathLike[str],
    *,
    jobs: int | None = None,
    dask: str | Client | None = None,
    gpu: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
    skip_until_gpu_kernel: int | None = None,
    exit_after_gpu_kernel: int | None = None,
    kernel_regex: str | None = None,
    region: str | None = None,
    sample: bool = False,
) -> Path:
    """Replay a checkpoint for each combination of `vary`, and return the path of sweep.csv.

    The arguments are the options of `wavetank sweep`, and `dask` may also be a `Client`. If points
    fail, `WavetankError` is raised once the others have been written.
    """
    if jobs is not None and (dask is not None or jobs < 1):
        raise UsageError("--jobs is at least 1, and is for a local cluster and not for --dask")
    selection = Selection(
        skip_until_gpu_kernel, exit_after_gpu_kernel, kernel_regex, region, sample
    )
    opened, path = Checkpoint(checkpoint), Path(directory)
    check_replay(opened, selection)
    points = points_of(opened, vary, gpu, settings or {}, selection)
    if missing := [name for name in _PACKAGES if not find_spec(name)]:
        raise WavetankError(f"a sweep needs more packages: pip install {' '.join(missing)}")
    from wavetank.study.sweep.plot import plot

    try:
        path.mkdir(parents=True, exist_ok=True)
        with locked(path):
            folder = SweepFolder(path, opened.name, points)
            folder.write_description(finished=False)
            (path / PLOT).unlink(missing_ok=True)
            folder.write_table()
            try:
                _run(opened, points, folder, jobs, dask)
            finally:
                folder.write_table()
            replace_file(path / PLOT, plot(points, folder.rows()))
            folder.write_description(finished=not folder.failures)
    except OSError as error:
        raise cannot_write(path, error) from None
    if failed := len(folder.failures):
        raise WavetankError(
            f"{failed:,} of {len(points):,} points failed; the others are in {path / TABLE}"
        )
    return path / TABLE


def _run(
    checkpoint: Checkpoint,
    points: Sequence[Point],
    folder: SweepFolder,
    jobs: int | None,
    dask: str | Client | None,
) -> None:
    from tqdm import tqdm

    from wavetank.study.sweep.cluster import outcomes

    def say(message: str) -> None:
        tqdm.write(f"wavetank: {message}", sys.stderr)

    if folder.done:
        say(f"{len(folder.done):,} of {len(points):,} points are there already")
    if not (left := [point for point in points if point.label not in folder.done]):
        return
    said: set[str] = set()
    next_table = 0.0
    bar = tqdm(total=len(points), initial=len(folder.done), unit="point", disable=None)
    with bar, closing(outcomes(checkpoint, left, jobs, dask)) as ending:
        for point, (files, remarks) in ending:
            if files:
                folder.add(point, files)
                for remark in (it for it in remarks if it not in said):
                    say(f"{point.label}: {remark}")
                said.update(remarks)
            else:
                folder.failures[point.label] = "\n".join(remarks)
                say(f"{point.label} has failed: {folder.failures[point.label]}")
            bar.update()
            if bar.disable and files:
                say(f"{len(folder.done):,} of {len(points):,} points are done: {point.label}")
            folder.write_description(finished=False)
            if (began := time.monotonic()) >= next_table:
                folder.write_table()
                next_table = began + _TABLE_SHARE * (time.monotonic() - began)
