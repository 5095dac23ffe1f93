"""A few random programs. `make test-random` runs hundreds."""

import pytest

from tests.random_programs import comparison
from tests.random_programs.generator import source_text
from tests.support import hip


@pytest.mark.parametrize("level", comparison.LEVELS)
def test_the_gpu_computes_what_the_host_does(level):
    assert list(comparison.differences(range(8), level, hip.TARGETS)) == []


def test_a_program_depends_on_its_seed_alone():
    def program_5(seeds):
        return source_text(seeds).partition("u64 program_5(")[2].partition("\n}")[0]

    assert "observe" in program_5([5])
    assert program_5([5]) == program_5([4, 5, 6])


def test_a_difference_is_reported(monkeypatch):
    honest = "digests[item] = program(*tables, item);"
    spoilt = source_text([0]).replace(honest, f"{honest[:-1]} + (item == 77);")
    monkeypatch.setattr(comparison, "source_text", lambda seeds: spoilt)
    (difference,) = comparison.differences([0], "-O3", ["gfx90a"])
    assert difference.endswith("seed 0 differs, first in work-item 77")
