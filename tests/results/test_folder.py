import csv
import json

import numpy as np
import pytest

from tests.support.device import UNMAPPED, Aql, dispatch
from wavetank.config import load_gpu
from wavetank.device.events import EventStream
from wavetank.errors import WavetankError
from wavetank.results.folder import ResultsFolder

CONFIG = load_gpu("mi210", {"cu.count": 20})


def folder(path):
    return ResultsFolder(path, command=["./program", "é"], config=CONFIG, mode="functional")


def rows(path, *columns):
    with open(path / "kernels.csv", encoding="utf-8", newline="") as file:
        return [tuple(row[column] for column in columns) for row in csv.DictReader(file)]


def description(path):
    return json.loads((path / "run.json").read_text())


def test_a_finished_run(tmp_path, host, binary):
    path, kernels = tmp_path / "new" / "results", host.load(binary)
    arguments = host.pointer_argument(host.words(0)[1])
    with folder(path) as results:
        results.listen(host.machine.events)
        Aql(host).run(
            dispatch(kernels["__amd_rocclr_copyBuffer"]),
            dispatch(kernels["_Z5countPji"], arguments, grid=(128, 2, 1), group=(64, 1, 1)),
        )
        results.finish(3)
    assert sorted(file.name for file in path.iterdir()) == [
        "config.toml",
        "kernels.csv",
        "run.json",
    ]
    assert rows(path, "index", "process", "name", "mode", "status", "grid_y", "group_x") == [
        ("0", "4321", "count(unsigned int*, int)", "functional", "finished", "2", "64")
    ]
    assert rows(path, "wave_instructions", "cycles", "duration_ns") == [(str(4 * 6), "", "")]
    assert rows(path, "occupancy_limiter", "valu_instructions", "l2_hits") == [("", "", "")]
    assert float(rows(path, "host_seconds")[0][0]) > 0
    assert load_gpu(path / "config.toml") == CONFIG
    run = description(path)
    assert (run["format_version"], run["command"]) == (1, ["./program", "é"])
    assert (run["finished"], run["exit_status"], run["kernels"]) == (True, 3, 1)
    assert run["versions"]["wavetank"]


def test_what_a_killed_run_would_leave(tmp_path, host, binary):
    with folder(tmp_path) as earlier:
        earlier.finish(0)
    with folder(tmp_path) as results:
        results.listen(host.machine.events)
        Aql(host).run(dispatch(host.load(binary)["placeholder"]))
        assert rows(tmp_path, "name") == [("placeholder",)]
        assert description(tmp_path)["finished"] is False
    assert description(tmp_path)["finished"] is False


def test_earlier_results_are_replaced_and_other_files_kept(tmp_path):
    for name in ("notes.txt", "run.json", "config.toml", "stats.txt"):
        (tmp_path / name).write_text("earlier")
    (tmp_path / "kernels.csv").symlink_to("notes.txt")
    with folder(tmp_path) as results:
        results.listen(EventStream())
    assert (tmp_path / "notes.txt").read_text() == "earlier"
    assert not (tmp_path / "stats.txt").exists()
    assert (rows(tmp_path, "name"), description(tmp_path)["kernels"]) == ([], 0)


def test_a_folder_in_use_is_refused_and_left_alone(tmp_path):
    with folder(tmp_path):
        before = {file: file.stat().st_ino for file in tmp_path.iterdir()}
        with pytest.raises(WavetankError, match="in use by another run"), folder(tmp_path):
            pass
        assert {file: file.stat().st_ino for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("name", ["file", "file/below"])
def test_a_file_is_no_folder(tmp_path, name):
    (tmp_path / "file").write_text("kept")
    with pytest.raises(WavetankError, match=r"[Nn]ot a (folder|directory)"):
        folder(tmp_path / name).__enter__()
    assert (tmp_path / "file").read_text() == "kept"


def test_rows_end_up_in_order_with_their_fate(tmp_path, host, binary):
    kernels, never = host.load(binary), host.place(np.zeros(1))
    with folder(tmp_path) as results:
        results.listen(host.machine.events)
        Aql(host).run(
            dispatch(kernels["await"], host.pointer_argument(never)),
            dispatch(kernels["_Z5countPji"], host.pointer_argument(UNMAPPED)),
        )
    assert rows(tmp_path, "index", "status") == [("0", "cancelled"), ("1", "faulted")]
    assert description(tmp_path)["faults"] == [host.failures[0].report]


@pytest.mark.parametrize(
    ("name", "cell"),
    [('=1+"2",3<é', '\'=1+"2",3<é'), ("line\nbreak\x1b", "line\\nbreak\\x1b")],
)
def test_names_stay_text(tmp_path, host, binary, name, cell):
    kernel = host.load(binary.replace(b"placeholder", name.encode()))[name]
    with folder(tmp_path) as results:
        results.listen(host.machine.events)
        Aql(host).run(dispatch(kernel))
    assert rows(tmp_path, "name") == [(cell,)]
