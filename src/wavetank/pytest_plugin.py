"""A pytest plugin: the `gpu` fixture, and findings as failures of the tests that caused them.

pytest loads this wherever wavetank is installed, so it imports the simulator only when asked for.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from wavetank.checks.options import JOURNAL_VARIABLE

if TYPE_CHECKING:
    from wavetank.gpu import Gpu


class _Entry(NamedTuple):
    text: str
    finding: dict[str, Any]


class _Journal:
    """What `wavetank run --check` has found in this process and its descendants."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._position = os.path.getsize(path)

    def news(self) -> Iterator[_Entry]:
        with open(self._path, "rb") as file:
            file.seek(self._position)
            lines = [line for line in file if line.endswith(b"\n")]
        self._position += sum(map(len, lines))
        for entry in map(json.loads, lines):
            if os.getpid() in entry["processes"]:
                yield _Entry(entry["text"], entry["finding"])


_JOURNAL = pytest.StashKey[_Journal]()
#: Of a test: its `Gpu`, and how many of its findings have been attached.
_GPU, _ATTACHED = pytest.StashKey["Gpu"](), pytest.StashKey[int]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wavetank", "the gpu fixture of wavetank")
    add = group.addoption
    add("--wavetank-gpu", default="mi210", metavar="NAME", help="its GPU (default: mi210)")
    add("--wavetank-check", default="all", metavar="CHECKS", help="its checks (default: all)")
    add("--wavetank-suppressions", action="append", default=[], metavar="FILE", help="known ones")
    add("--wavetank-schedule-seed", type=int, metavar="N", help="shuffle its waves")
    add("--wavetank-timeout", type=float, metavar="SECONDS", help="the limit for a launch")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "wavetank(**arguments): the arguments of the test's Gpu")
    config.addinivalue_line("markers", "allow_findings: findings are attached, and do not fail it")
    if (path := os.environ.get(JOURNAL_VARIABLE)) and os.path.exists(path):
        config.stash[_JOURNAL] = _Journal(path)


@pytest.fixture
def gpu(request: pytest.FixtureRequest) -> Iterator[Gpu]:
    """A `wavetank.Gpu` of the test's own, with the checks on. A finding fails the test."""
    from wavetank.gpu import Gpu

    option = request.config.option
    arguments = {
        "name": option.wavetank_gpu,
        "check": option.wavetank_check,
        "suppressions": option.wavetank_suppressions,
        "schedule_seed": option.wavetank_schedule_seed,
        "timeout": option.wavetank_timeout,
    }
    for marker in reversed(list(request.node.iter_markers("wavetank"))):
        arguments |= marker.kwargs
    with Gpu(**arguments) as made:
        request.node.stash[_GPU] = made
        yield made
    del request.node.stash[_GPU]


def _news(item: pytest.Item) -> list[_Entry]:
    journal = item.config.stash.get(_JOURNAL, None)
    entries = list(journal.news()) if journal else []
    if _GPU in item.stash:
        findings, attached = item.stash[_GPU].findings, item.stash.get(_ATTACHED, 0)
        entries += (_Entry(str(finding), finding.as_json()) for finding in findings[attached:])
        item.stash[_ATTACHED] = len(findings)
    first_of_each: dict[tuple[Any, ...], _Entry] = {}
    for entry in entries:
        key = tuple(entry.finding[name] for name in ("kind", "kernel", "file", "line", "offset"))
        first_of_each.setdefault(key[:-1] if entry.finding["file"] else key, entry)
    return list(first_of_each.values())


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    report = yield
    if entries := _news(item):
        text = "\n".join(f"wavetank: {entry.text}" for entry in entries)
        properties = [("wavetank_finding", json.dumps(entry.finding)) for entry in entries]
        item.user_properties += properties
        report.user_properties += properties
        if report.passed and not item.get_closest_marker("allow_findings"):
            report.outcome, report.longrepr = "failed", text
            vars(report).pop("wasxfail", None)
        else:
            report.sections.append(("wavetank's findings", text))
    return report
