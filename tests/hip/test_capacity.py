"""Device memory has the GPU's capacity, and costs the host only what is touched."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.support import hip
from tests.support.hip_cases import compile_program

GIB = 1 << 30
LIMIT_CASES = [
    "one_allocation_beyond_the_capacity_fails",
    "allocations_add_up_and_freeing_makes_room",
]


def host_memory_of(process):
    """The bytes of a process's resident pages and page tables, and of the memfds that it holds."""
    folder = Path(f"/proc/{process}")
    sizes = re.findall(r"^(?:VmRSS|VmPTE):\s*(\d+) kB", (folder / "status").read_text(), re.M)
    memfds = [link for link in folder.glob("fd/*") if str(link.readlink()).startswith("/memfd:")]
    assert len(sizes) == 2 and memfds
    return 1024 * sum(map(int, sizes)) + 512 * sum(link.stat().st_blocks for link in memfds)


@pytest.mark.parametrize(
    ("gpu", "options", "capacity"),
    [
        ("vega64", [], 8 * GIB),
        ("mi210", [], 64 * GIB),
        ("mi210", ["--set", "memory.capacity=1GiB"], GIB),
    ],
)
def test_allocations_beyond_the_capacity_fail(gpu, options, capacity):
    result = hip.run(compile_program("capacity"), *LIMIT_CASES, gpu=gpu, options=options)
    verdicts = [f"PASSED {case}" for case in LIMIT_CASES]
    assert result.stdout.splitlines() == [f"capacity {capacity}", *verdicts]


def test_192_gib_cost_only_what_is_touched(target):
    case = "most_of_the_memory_is_touched_in_a_few_places"
    options = ["--set", "memory.capacity=192GiB"]
    command = hip.run_command(compile_program("capacity"), case, gpu=target, options=options)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        assert run.stdout.readline() == f"holding {180 * GIB}\n"
        assert host_memory_of(run.pid) < GIB
        assert run.communicate()[0] == f"PASSED {case}\n"
    assert run.returncode == 0
