"""The manual's own policies, and what a user is told about a faulty one."""

import shutil

import pytest

from tests.support.hip import EXAMPLES, REPOSITORY
from tests.support.timed import Loop
from wavetank.config import load_gpu
from wavetank.errors import UsageError
from wavetank.timing.policies import policies_of, try_out

POLICIES = EXAMPLES / "policies"


@pytest.fixture
def outside(tmp_path):
    return lambda name: str(shutil.copy(POLICIES / name, tmp_path))


def test_a_replacement_policy(outside):
    """A line in use survives a scan that is larger than the cache only if the scan cannot stay."""
    read = "global_load_dword v2, {}, s[4:5]\n".format
    scan = read("v1") + "v_add_u32 v1, 4096, v1\n"
    body, setup = 2 * read("v3") + 2 * scan, "v_mov_b32 v3, 0\nv_lshl_add_u32 v1, v0, 6, 64"
    plain, resistant = (
        Loop(body, setup, {"l1.replacement": policy}).run(10).counters["l1_hits"]
        for policy in ("lru", outside("evict_newest.py"))
    )
    assert (plain, resistant) == (10, 19)


def test_a_wave_scheduler(outside):
    """Of two waves that fight for a SIMD, the preferred one is done first and stores first."""
    body = ".rept 100\nv_exp_f32 v1, v1\n.endr\nglobal_atomic_swap v2, v0, s[4:5]"

    def last_to_finish(scheduler):
        settings = {"cu.simds": 1, "cu.scheduler": scheduler}
        loop = Loop(body, "v_mov_b32 v2, 0\ns_barrier", settings)
        loop.run(1, group_size=128)
        loop.run(1, group_size=128)
        return loop.memory.numpy()[0] // 64

    assert last_to_finish("oldest-first") == 1
    assert last_to_finish(outside("highest_slot_first.py")) == 0


def test_a_counter(outside):
    body = "global_load_dword v3, v1, s[4:5]\nglobal_load_dword v3, v2, s[4:5]"
    setup = "v_lshlrev_b32 v1, 2, v0\nv_lshlrev_b32 v2, 6, v0"
    loop = Loop(body, setup, {"cu.counter": outside("divergent_loads.py")})
    assert loop.run(7, groups=3).counters["custom"] == 3 * 7


@pytest.mark.parametrize("path", sorted(POLICIES.glob("*.py")), ids=lambda path: path.stem)
def test_the_manual_shows_the_policies_that_are_tested(path):
    functions = path.read_text().partition("\ndef ")[2]
    assert functions.strip() in (REPOSITORY / "docs" / "model.md").read_text()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def rank(wave:", "SyntaxError"),
        ("def priority(wave): return 0", "must define the function rank"),
        ("def rank(wave): return wave.age", "in rank: AttributeError"),
        ("def rank(wave): return 1 if wave.slot > 2 else 0", r"use when\(\) or select\(\)"),
    ],
)
def test_a_faulty_policy_is_named(tmp_path, text, message):
    (path := tmp_path / "mine.py").write_text(text)
    with pytest.raises(UsageError, match=f"mine.py.*{message}"):
        Loop("", settings={"cu.scheduler": str(path)}).run(1)
    with pytest.raises(UsageError, match=f"mine.py.*{message}"):
        try_out(policies_of(load_gpu("mi210", {"cu.scheduler": str(path)})))
