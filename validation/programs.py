"""Runs the benchmarks that are whole HIP programs, under `wavetank run --mode timing`."""

import tempfile
from collections.abc import Mapping, Sequence

from validation.rig import SOURCES, STACK, Settings
from wavetank.config import load_gpu

_USUAL_BLOCK = 256


def run(
    program: str, benchmark: str, gpu: str, settings: Settings, points: Sequence[Mapping]
) -> list[float]:
    """The microseconds that the program reports for each point, which may name its benchmark."""
    built = STACK.compile(SOURCES / f"{program}.hip", [load_gpu(gpu).target], "-O3")
    arguments = [
        word
        for point in points
        for word in (
            point.get("benchmark", benchmark),
            point["size"],
            point.get("block", _USUAL_BLOCK),
        )
    ]
    changes = [f"--set={key}={value}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        options = ["--mode", "timing", "-d", folder, *changes]
        output = STACK.run(built, *arguments, gpu=gpu, options=options, timeout=3600).stdout
    return [float(line) for line in output.splitlines()]
