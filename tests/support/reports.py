"""Results folders for the tests of reports and comparisons."""

import csv
import json
import shutil

import numpy as np

from tests.support.assembly import Kernel, assemble
from tests.support.device import BARRIER_BIT, Aql, Host, dispatch
from tests.support.results import kernel_rows
from wavetank.config import load_gpu
from wavetank.device.timed.machine import TimedMachine
from wavetank.results.folder import ResultsFolder
from wavetank.results.report.kernel import KernelReport
from wavetank.results.report.reading.run import Run


def reports(folder):
    run = Run(folder)
    return {name: KernelReport(run, calls) for name, calls in run.kernels.items()}


def simulate(folder, body, *, name="kernel", settings=None, trace=None, launches=1):
    """Time one wave of some assembly, under any name."""
    config, stand_in = load_gpu("mi210", settings), "k" * len(name.encode())
    code = assemble(config.target, Kernel(stand_in, body, "p"))
    command = ["./program", name]
    results = ResultsFolder(folder, command=command, config=config, mode="timing", trace=trace)
    with results, TimedMachine([config]) as machine:
        results.listen(machine.events)
        host = Host(machine)
        address = host.load(code.replace(stand_in.encode(), name.encode()))[name]
        argument = host.pointer_argument(host.place(np.zeros(1024, np.uint32)))
        packet = dispatch(address, argument, flags=BARRIER_BIT, grid=(64, 1, 1), group=(64, 1, 1))
        Aql(host).run(*[packet] * launches)
        results.finish(0)
    return folder


def variant(source, folder, changes, **description):
    """A copy of a folder that has a row for each of `changes`, which is made from its first."""
    shutil.copytree(source, folder)
    first = kernel_rows(source)[0]
    with open(folder / "kernels.csv", "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, first, lineterminator="\n")
        writer.writeheader()
        for index, change in enumerate(changes):
            row = first | {"index": index} | change
            if row["mode"] == "functional":
                names = list(row)
                row |= dict.fromkeys(["cycles", "duration_ns", *names[names.index("start_ns") :]])
            writer.writerow(row)
    run = json.loads((folder / "run.json").read_text()) | {"kernels": len(changes)} | description
    (folder / "run.json").write_text(json.dumps(run))
    return folder
