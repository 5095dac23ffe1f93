"""The GPUs of a sweep: one for each combination of the varied values."""

import itertools
import math
import os
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from wavetank.config import GpuConfig, parse_settings
from wavetank.config.kinds import Value
from wavetank.driver.preflight import check_policies
from wavetank.errors import UsageError
from wavetank.study.checkpoint.file import Checkpoint, digest
from wavetank.study.checkpoint.gpu import gpu_for, parameters_of, policy_files
from wavetank.study.selection import Selection

_MOST_POINTS = 100_000
_LONGEST_NAME = 200


class Order(NamedTuple):
    """All that a worker needs to know of a point, and all that its results depend on."""

    version: str
    checksum: bytes
    parameters: dict[str, Value]
    #: The content of each parameter that names a file.
    files: dict[str, bytes]
    selection: Selection


class Point(NamedTuple):
    #: The varied keys, with their values as the user wrote them.
    values: dict[str, str]
    gpu: GpuConfig
    order: Order

    @property
    def label(self) -> str:
        return label_of(self.values)

    @property
    def folder_name(self) -> str:
        name = quote(self.label.replace(", ", ","), safe="=,", errors="surrogateescape")
        return name if len(name) <= _LONGEST_NAME else digest(name.encode()).hex()

    @property
    def fingerprint(self) -> str:
        return digest(ascii(self.order).encode()).hex()


def label_of(values: Mapping[str, str]) -> str:
    return ", ".join(f"{key}={value}" for key, value in values.items())


def parse_variations(assignments: Iterable[str]) -> dict[str, list[str]]:
    """From `KEY=A,B` strings."""
    variations: dict[str, list[str]] = {}
    for assignment in assignments:
        key, equals, values = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--vary takes KEY=A,B, such as cu.count=20,40, not {assignment!r}")
        if key in variations:
            raise UsageError(f"{key} is varied twice")
        variations[key] = values.split(",")
    return variations


def points_of(
    checkpoint: Checkpoint,
    variations: Mapping[str, Iterable[object]],
    gpu: str | os.PathLike[str] | None,
    settings: Mapping[str, object],
    selection: Selection,
) -> list[Point]:
    """Raises `UsageError` if any of them is impossible. The last key varies fastest."""
    axes = {key: _axis(key, values, settings) for key, values in variations.items()}
    if not axes:
        raise UsageError("a sweep needs a parameter to vary, such as --vary cu.count=20,40")
    if (count := math.prod(map(len, axes.values()))) > _MOST_POINTS:
        raise UsageError(f"the sweep has {count:,} points, and the most is {_MOST_POINTS:,}")
    points, own_version = [], version("wavetank")
    for combination in itertools.product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        try:
            config = gpu_for(checkpoint, gpu, {**settings, **values})
            check_policies(config)
        except UsageError as error:
            raise UsageError(f"at {label_of(values)}: {error}") from None
        parameters = parameters_of(config)
        files = {key: Path(path).read_bytes() for key, path in policy_files(parameters).items()}
        order = Order(own_version, checkpoint.checksum, parameters, files, selection)
        points.append(Point(values, config, order))
    return points


def _axis(key: str, values: Iterable[object], settings: Mapping[str, object]) -> list[str]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise UsageError(f"{key} needs a list of values, not {values!r}")
    if key in settings:
        raise UsageError(f"{key} is both set and varied")
    texts = [str(value).strip() for value in values]
    meanings = {parse_settings([f"{key}={text}"])[key] for text in texts}
    if not texts or len(meanings) < len(texts):
        raise UsageError(f"{key} is given {'the same value twice' if texts else 'no values'}")
    return texts
