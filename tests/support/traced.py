"""The program that the tests of traces run, and readers of its traces."""

import ast
import csv
import re
import subprocess
from collections import defaultdict
from typing import NamedTuple

from perfetto.protos.perfetto.trace import perfetto_trace_pb2

from tests.support import hip

SOURCE = hip.REPOSITORY / "tests" / "results" / "programs" / "traced.hip"
OUTER = '=outer, "quoted" <b>é</b>'
TEMPLATE = "void größe<std::pair<int, char>, 3>(float*)"
SCALE = "scale(float*, int)"
ALL = ("--trace", "ctf,perfetto,csv")
_FIELD = re.compile(r'(\w+) = ("(?:[^"\\]|\\.)*"|[^,} ]+)')


def program():
    return hip.compile_hip(SOURCE, targets=["gfx90a"], flags=["-g"])


class Event(NamedTuple):
    time: int
    name: str
    #: The context and the payload together.
    fields: dict


def ctf_events(folder):
    """The trace as the real babeltrace2 prints it, which also checks the order of its times."""
    command = ["babeltrace2", "--clock-cycles", "--no-delta", folder / "ctf"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert (result.returncode, result.stderr) == (0, "")
    events = []
    for line in result.stdout.splitlines():
        time, name, rest = re.fullmatch(r"\[(\d+)\] (\S+): (.*)", line).groups()
        fields = {key: ast.literal_eval(value) for key, value in _FIELD.findall(rest)}
        events.append(Event(int(time), name.removeprefix("hsa_runtime:"), fields))
    return events


def named(events, *names):
    return [event for event in events if event.name in names]


def calls_in(events):
    """Require that calls nest on each thread. Return each as its entry, its exit and its caller."""
    stacks, calls = defaultdict(list), []
    for event in events:
        stack = stacks[event.fields["vpid"], event.fields["vtid"]]
        if event.name.endswith("_entry"):
            stack.append(event)
        elif event.name.endswith("_exit"):
            entry = stack.pop()
            for field in ("name", "correlation_id"):
                assert entry.fields[field] == event.fields[field]
            calls.append((entry, event, stack[-1].fields["name"] if stack else None))
    assert not any(stacks.values())
    return calls


def perfetto_packets(folder):
    trace = perfetto_trace_pb2.Trace.FromString((folder / "trace.pftrace").read_bytes())
    known = perfetto_trace_pb2.Trace()
    known.CopyFrom(trace)
    known.DiscardUnknownFields()
    assert known.ByteSize() == trace.ByteSize()
    return trace.packet


def table(folder, name):
    with open(folder / f"{name}.csv", encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))
