"""A cache of compiled code saves time, and whatever state it is in does no harm."""

import pytest

from wavetank.engine import compiler
from wavetank.engine.code_cache import machine_code
from wavetank.ir.control import build, give
from wavetank.ir.types import u32

MODULE = build(lambda x: give(x * 3), u32, [u32])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("WAVETANK_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_same_module_is_compiled_once(cache, monkeypatch):
    first = machine_code(MODULE, "handlers")
    monkeypatch.delattr(compiler, "compile_module")
    assert machine_code(MODULE, "handlers") == first


def test_another_module_gets_other_code(cache):
    other = build(lambda x: give(x * 5), u32, [u32])
    assert machine_code(MODULE, "handlers") != machine_code(other, "handlers")


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-1], lambda d: d[:-1] + b"\xcc"])
def test_a_damaged_entry_is_replaced(cache, damage):
    code = machine_code(MODULE, "handlers")
    (entry,) = (cache / "handlers").iterdir()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert machine_code(MODULE, "handlers") == code
    assert entry.read_bytes() == whole


def test_a_cache_that_cannot_be_written_costs_only_time(cache):
    cache.write_text("a file, where the folder should be")
    assert machine_code(MODULE, "handlers") == compiler.compile_module(MODULE)
