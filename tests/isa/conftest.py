"""The `opcodes` mark, by which a test declares the opcodes that it proves, and `--same-bits`."""

import hashlib
from pathlib import Path

import pytest

from tests.support.assembly import launch_results, launched_opcodes


def pytest_addoption(parser):
    parser.addoption(
        "--same-bits",
        type=Path,
        metavar="FOLDER",
        help="keep each launch's results here, or compare with those that an earlier run kept",
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "opcodes(*names): the opcodes that the test runs and checks")


def _declared_opcodes(item):
    return {name for mark in item.iter_markers("opcodes") for name in mark.args}


def pytest_report_collectionfinish(config, items):
    """Lists the declared opcodes after `--collect-only`, for test_every_opcode.py."""
    if not config.option.collectonly:
        return []
    names = set().union(*map(_declared_opcodes, items))
    return [f"declared opcodes: {' '.join(sorted(names))}"]


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    """Fails a test that declares an opcode and launches no kernel that has it."""
    launched_opcodes.clear()
    launch_results.clear()
    result = yield
    missing = _declared_opcodes(pyfuncitem) - launched_opcodes
    assert not missing, f"declared, but in no kernel that the test launched: {sorted(missing)}"
    if folder := pyfuncitem.config.getoption("same_bits", None):
        _compare_or_keep(folder / hashlib.sha256(pyfuncitem.nodeid.encode()).hexdigest())
    return result


def _compare_or_keep(file):
    """The references allow any NaN and a few last bits, which handlers and traces must share."""
    if file.exists():
        assert launch_results == file.read_text().splitlines(), "the bits are not the earlier run's"
    else:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(launch_results))
