"""The families of benchmarks: their measured points, and how each is simulated."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from validation import latencies, programs, throughputs
from validation.rig import Rig, Settings

MEASUREMENTS = Path(__file__).with_name("measurements")
MICROBENCHMARKS, APPLICATIONS = "microbenchmarks", "applications"

Point = dict[str, int | str]
Simulate = Callable[[str, Settings, Sequence[Point]], list[float]]


@dataclass(frozen=True)
class Result:
    family: str
    suite: str
    unit: str
    gpu: str
    point: Point
    measured: float
    simulated: float

    @property
    def error(self) -> float:
        return self.simulated / self.measured - 1


@dataclass(frozen=True)
class Family:
    name: str
    suite: str
    unit: str
    simulate: Simulate

    def measurements(self) -> dict[str, list[tuple[Point, float]]]:
        """For each GPU, its points and what was measured at them."""
        by_gpu: dict[str, list[tuple[Point, float]]] = {}
        with (MEASUREMENTS / f"{self.name}.csv").open(newline="") as table:
            for row in csv.DictReader(table):
                gpu, measured = row.pop("gpu"), float(row.pop("measured"))
                point = {key: int(text) if text.isdigit() else text for key, text in row.items()}
                by_gpu.setdefault(gpu, []).append((point, measured))
        return by_gpu


def _kernel(name: str, unit: str, benchmark: Callable[..., float], suite=MICROBENCHMARKS) -> Family:
    """Each point gets a GPU of its own, through `wavetank.Gpu`."""

    def simulate(gpu: str, settings: Settings, points: Sequence[Point]) -> list[float]:
        return [benchmark(Rig(gpu, settings), **point) for point in points]

    return Family(name, suite, unit, simulate)


def _overhead(name: str) -> Family:
    return Family(name, MICROBENCHMARKS, "µs", partial(programs.run, "overheads", name))


def _application(name: str) -> Family:
    return Family(name, APPLICATIONS, "µs", partial(programs.run, "applications", name))


FAMILIES = {
    family.name: family
    for family in (
        _kernel("latency", "cycles", latencies.latency),
        _kernel("scalar-latency", "µs", latencies.scalar_latency),
        _kernel("timed-loads", "cycles", latencies.timed_loads),
        _kernel("strides", "cycles", throughputs.strides),
        _kernel("cache", "GB/s", throughputs.cache),
        _kernel("shared-blocks", "GB/s", throughputs.shared_blocks),
        _kernel("cached-stream", "GB/s", throughputs.cached_stream),
        _kernel("stream", "GB/s", throughputs.stream),
        _kernel("babelstream", "GB/s", throughputs.babelstream),
        _kernel("vcopy", "µs", throughputs.vcopy),
        _kernel("roofline", "GB/s", throughputs.roofline),
        _kernel("arithmetic", "Gop/s", throughputs.arithmetic),
        _kernel("atomics", "µs", throughputs.atomics),
        _kernel("persistent", "µs", throughputs.persistent),
        *map(_overhead, ("loops", "triad", "launches", "copies")),
        *map(_application, ("gemm", "syr2k", "3mm", "mvt", "2dconv", "blackscholes", "histogram")),
        _kernel("laplacian", "µs", throughputs.laplacian, APPLICATIONS),
    )
}


def compare(name: str, gpu: str, settings: Settings) -> list[Result]:
    """Simulate every point that a family has on a GPU."""
    family = FAMILIES[name]
    rows = family.measurements()[gpu]
    simulated = family.simulate(gpu, settings, [point for point, _ in rows])
    return [
        Result(name, family.suite, family.unit, gpu, point, measured, value)
        for (point, measured), value in zip(rows, simulated, strict=True)
    ]
