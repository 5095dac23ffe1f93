"""What a Dask worker does for one point. The replay has a process of its own, which may crash."""

import signal
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from distributed import get_client, get_worker

from wavetank.config import load_gpu, to_toml
from wavetank.errors import WavetankError
from wavetank.study.sweep.points import Order

_COMMAND = (
    "from wavetank.driver.linux import die_with_parent; die_with_parent();"
    "from wavetank.cli import main; main()"
)
_PREFIX = "wavetank: "


class Parcel(NamedTuple):
    """A checkpoint that the scheduler holds, in pieces, among its metadata."""

    key: str
    pieces: int


class Outcome(NamedTuple):
    #: Those of the results folder, or none if it has failed.
    files: dict[str, bytes]
    #: What the replay had to say, but for its summary.
    remarks: list[str]


def run_point(order: Order, source: Path | Parcel) -> Outcome:
    """Raises if the point is worth another try."""
    if (own := version("wavetank")) != order.version:
        return Outcome({}, [f"a worker has wavetank {own}, and the sweep {order.version}"])
    with tempfile.TemporaryDirectory(dir=get_worker().local_directory) as name:
        folder = Path(name).absolute()
        checkpoint = source if isinstance(source, Path) else _fetch(source, folder / "checkpoint")
        results = folder / "results"
        words = [checkpoint, "--gpu", _write_gpu(order, folder), "-d", results, "--threads", "1"]
        replay = subprocess.run(
            [sys.executable, "-c", _COMMAND, "replay", *map(str, words), *order.selection.options],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        if replay.returncode < 0:
            raise WavetankError(f"its replay was ended by {signal.strsignal(-replay.returncode)}")
        said = [it.strip() for it in f"\n{replay.stderr}".split(f"\n{_PREFIX}")]
        remarks = [it for it in said if it and f"in {results}" not in it]
        paths = results.iterdir() if replay.returncode == 0 else ()
        return Outcome({path.name: path.read_bytes() for path in paths}, remarks)


def _fetch(parcel: Parcel, path: Path) -> Path:
    client = get_client()
    with path.open("wb") as file:
        for piece in range(parcel.pieces):
            file.write(client.get_metadata([parcel.key, str(piece)]))
    return path


def _write_gpu(order: Order, folder: Path) -> Path:
    parameters = dict(order.parameters)
    for key, content in order.files.items():
        (policy := folder / f"{key}.py").write_bytes(content)
        parameters[key] = str(policy)
    path = folder / "gpu.toml"
    path.write_text(to_toml(load_gpu(str(parameters.pop("target")), parameters)), encoding="utf-8")
    return path
