import io
import re

import pytest

from tests.support.device import Aql, dispatch
from wavetank.device.events import KernelsRunning
from wavetank.results.progress import Progress


def shown(host, binary, patience):
    """What is written while a kernel waits, and what is written when it ends."""
    terminal, reports = io.StringIO(), []
    Progress(terminal, patience).listen(host.machine.events)
    host.machine.events.subscribe(KernelsRunning, reports.append)
    flag, address = host.words(0)
    aql = Aql(host)
    aql.submit(dispatch(host.load(binary)["await"], host.pointer_argument(address), grid=(3, 1, 1)))
    host.run_until(lambda: reports)
    meanwhile = terminal.getvalue()
    flag[0] = 1
    aql.run()
    return meanwhile, terminal.getvalue().removeprefix(meanwhile)


def test_a_long_kernel_is_shown_below_the_cursor_and_erased(host, binary, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    meanwhile, afterwards = shown(host, binary, patience=0)
    line = "wavetank: kernel 0, 0% of 3 work-groups, 0:00:00, await"
    assert re.search(f"\x1b7.*\r{line}\x1b8$", meanwhile)
    assert afterwards.endswith("\x1b[J")


@pytest.mark.parametrize(("term", "patience"), [("xterm", 1000), ("dumb", 0)])
def test_nothing_for_a_short_kernel_or_a_dumb_terminal(host, binary, monkeypatch, term, patience):
    monkeypatch.setenv("TERM", term)
    assert shown(host, binary, patience) == ("", "")
