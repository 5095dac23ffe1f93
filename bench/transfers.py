"""Times HIP's copies and fills beside the C library's, on one thread."""

from pathlib import Path

from bench import steady
from bench.report import Table
from tests.support import hip


def report(target: str) -> None:
    program = hip.compile_hip(Path(__file__).with_name("transfers.hip"), targets=[target])
    rates = steady.figures(program, gpu=target, threads=1)
    copying, filling = rates.pop("memcpy"), rates.pop("memset")
    table = Table("64 MiB", "GB/s", "times memcpy or memset")
    for name, rate in rates.items():
        table.row(name, rate / 1e9, (filling if name == "hipMemset" else copying) / rate)
