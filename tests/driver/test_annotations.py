import json
import subprocess
import sys

import pytest

from tests.support import traced

LISTENER = """
import json, pathlib, sys
from wavetank.config import load_gpu
from wavetank.device.events import Marked, RangeBegan, RangeEnded
from wavetank.driver.run import run_program
from wavetank.driver.simulation import Mode, Simulation

seen = []
def listen(events):
    for kind in (RangeBegan, RangeEnded, Marked):
        events.subscribe(kind, lambda it: seen.append((type(it).__name__, it.name, it.next_kernel)))

mode, *command = sys.argv[1:]
gpus, simulation = [load_gpu("mi210")], Simulation(Mode(mode))
assert run_program(pathlib.Path(command[0]), command, gpus, simulation, [listen]) == 0
print(json.dumps(seen))
"""


@pytest.mark.parametrize("mode", ["functional", pytest.param("timing", marks=pytest.mark.long)])
def test_ranges_come_in_order_with_the_kernels(mode):
    command = [sys.executable, "-c", LISTENER, mode, traced.program(), "everything"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    assert json.loads(output.splitlines()[-1]) == [
        ["RangeBegan", traced.OUTER, 0],
        ["RangeBegan", "inner", 1],
        ["RangeEnded", "inner", 3],
        ["RangeBegan", "started", 3],
        ["RangeEnded", traced.OUTER, 4],
        ["Marked", "mark", 4],
        ["RangeEnded", "started", 5],
        ["RangeBegan", "left open", 5],
        ["RangeEnded", "left open", 5],
    ]
