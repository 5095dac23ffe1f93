"""The `opcodes` mark, by which a test declares the opcodes that it proves."""

import pytest

from tests.support.assembly import launched_opcodes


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
    result = yield
    missing = _declared_opcodes(pyfuncitem) - launched_opcodes
    assert not missing, f"declared, but in no kernel that the test launched: {sorted(missing)}"
    return result
