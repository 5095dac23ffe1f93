"""The folder that a checkpoint is written to, where it appears whole or not at all."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from wavetank.errors import WavetankError
from wavetank.study.checkpoint.file import FILE_NAME, Writer
from wavetank.study.checkpoint.records import Index
from wavetank.study.plan import Saving

_UNFINISHED = f".{FILE_NAME}.unfinished"


class Destination:
    """With `shared`, the folder is known to hold other things: the run's results."""

    def __init__(self, folder: Path, *, overwrite: bool, shared: bool) -> None:
        self.folder = folder
        self._is_new = not folder.exists()
        with self._writing():
            folder.mkdir(parents=True, exist_ok=True)
            self._check(set(os.listdir(folder)) - {_UNFINISHED}, overwrite, shared)
            # What a killed run has left is taken over.
            descriptor = os.open(
                folder / _UNFINISHED, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666
            )
            self._file = os.fdopen(descriptor, "r+b", buffering=0)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise WavetankError(f"another run is writing a checkpoint to {folder}") from None
            self._file.truncate()
        self.writer = Writer(self._file)
        self._is_published = False

    def check(self) -> None:
        """Raise if something could not be written."""
        with self._writing():
            self.writer.check()

    def publish(self, index: Index) -> None:
        with self._writing():
            self.writer.finish(index)
            # Waiting for the disk keeps a power cut from taking an earlier checkpoint with it.
            if (self.folder / FILE_NAME).exists():
                os.fsync(self._file.fileno())
            os.close(os.dup(self._file.fileno()))  # NFS reports a full disk here.
            (self.folder / _UNFINISHED).replace(self.folder / FILE_NAME)
        self._is_published = True

    def close(self) -> None:
        with self._file, contextlib.suppress(OSError):
            if not self._is_published:
                (self.folder / _UNFINISHED).unlink()
                if self._is_new:
                    self.folder.rmdir()

    def _check(self, names: set[str], overwrite: bool, shared: bool) -> None:
        if FILE_NAME in names and not overwrite:
            raise WavetankError(
                f"{self.folder} already holds a checkpoint; name another folder, "
                "or replace it with --overwrite-checkpoint"
            )
        if names and FILE_NAME not in names and not shared:
            raise WavetankError(
                f"{self.folder} is not a checkpoint and is not empty: it holds {min(names)}; "
                "name a new or empty folder"
            )

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
            raise WavetankError(f"cannot write a checkpoint to {self.folder}: {reason}") from None


def destination_for(saving: Saving, results: Path | None) -> Destination:
    place = os.path.realpath(saving.folder)
    shared = results and Path(os.path.realpath(results)).is_relative_to(place)
    return Destination(saving.folder, overwrite=saving.overwrite, shared=bool(shared))
