"""The checks through `Gpu`, on assembly."""

import numpy as np
import pytest

import wavetank
from tests.support.assembly import Kernel, assemble
from wavetank.errors import UsageError

_START = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshlrev_b32 v1, 2, v0
    s_waitcnt lgkmcnt(0)
"""
_KERNELS = {
    "fill": "global_store_dword v1, v0, s[4:5]",
    # The descriptor says that there are 16 bytes, and the rest is dropped on purpose.
    "clipped": """
        s_mov_b32 s6, 16
        s_mov_b32 s7, 0x20000
        buffer_store_dword v0, v1, s[4:7], 0 offen
    """,
    "far_in_lds": """
        s_load_dword s6, s[4:5], 0
        s_waitcnt lgkmcnt(0)
        v_mov_b32 v2, s6
        ds_read_b32 v2, v2 offset:16
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, v2, s[4:5]
    """,
    "hasty": """
        global_load_dword v2, v1, s[4:5]
        v_add_u32 v2, 1, v2
        global_store_dword v1, v2, s[4:5]
    """,
    "stale": """
        ds_read_b32 v2, v1
        s_waitcnt lgkmcnt(0)
        global_store_dword v1, v2, s[4:5]
    """,
    # Each wave takes a ticket, and writes its own number there.
    "tickets": """
        s_mov_b64 exec, 1
        v_mov_b32 v1, 0
        v_mov_b32 v2, 4
        global_atomic_add v2, v1, v2, s[4:5] glc
        v_lshl_add_u32 v0, s2, 8, v0
        s_waitcnt vmcnt(0)
        global_store_dword v2, v0, s[4:5] offset:4
    """,
    "same_value": "v_mov_b32 v1, 0\n v_mov_b32 v2, 7\n global_store_dword v1, v2, s[4:5]",
    "own_number": "v_mov_b32 v1, 0\n v_mov_b32 v2, s2\n global_store_dword v1, v2, s[4:5]",
}


@pytest.fixture(scope="module")
def code():
    return assemble("gfx90a", *(Kernel(n, _START + body, "p") for n, body in _KERNELS.items()))


def launch(code, name, array, groups=1, size=64, lds=0, **options):
    with wavetank.Gpu("gfx90a", **{"check": "all"} | options) as gpu:
        gpu.launch(gpu.load(code)[name], groups, size, array, lds=lds)
        return gpu.findings


def test_an_overrun_is_reported_and_the_other_lanes_go_on(code, capsys):
    array = np.zeros(61, np.uint32)
    (finding,) = launch(code, "fill", array)
    assert array.tolist() == list(range(61))
    assert (finding.kind, finding.count, finding.parties[0].lane) == ("out-of-bounds", 3, 61)
    assert (finding.allocation.size, finding.allocation.allocated.file) == (244, __file__)
    assert str(finding) in capsys.readouterr().err


def test_a_write_to_an_array_that_is_not_writable_is_left_out(code):
    array = np.zeros(64, np.uint32)
    array.flags.writeable = False
    assert [finding.kind for finding in launch(code, "fill", array)] == ["read-only-write"]
    assert not array.any()


@pytest.mark.parametrize("check", ["memory", "all"])
@pytest.mark.parametrize(
    ("address", "kinds"), [(0xF0_0000, []), (0xE0_0000, ["lds-out-of-bounds"])]
)
def test_tensiles_way_to_get_zeros_from_beyond_the_lds_is_no_error(code, address, kinds, check):
    array = np.full(64, address, np.uint32)
    assert [it.kind for it in launch(code, "far_in_lds", array, lds=256, check=check)] == kinds
    assert not array.any()


def test_what_a_buffer_descriptor_clips_is_no_error(code):
    array = np.zeros(4, np.uint32)
    assert launch(code, "clipped", array) == []
    assert array.tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("name", "check", "kinds"),
    [
        ("hasty", "all", ["missing-waitcnt"] * 2),
        ("stale", "all", ["uninitialized-output"]),
        ("hasty", "memory", []),
        ("stale", "memory", []),
    ],
)
def test_only_the_checks_that_are_on_find_anything(code, name, check, kinds):
    findings = launch(code, name, np.zeros(64, np.uint32), lds=256, check=check)
    assert [finding.kind for finding in findings] == kinds


def test_groups_race_only_if_they_write_different_values(code):
    assert launch(code, "same_value", np.zeros(1, np.uint32), 5000, threads=4) == []
    (finding,) = launch(code, "own_number", np.zeros(1, np.uint32), 2)
    assert finding.kind == "global-race"
    assert {party.work_group for party in finding.parties} == {(0, 0, 0), (1, 0, 0)}


def test_a_seed_shuffles_waves_and_groups_repeatably(code):
    def order(seed):
        array = np.zeros(33, np.uint32)
        assert launch(code, "tickets", array, 8, 256, check=(), schedule_seed=seed) == []
        return array[1:].tolist()

    first, plain = order(1), list(range(0, 8 * 256, 64))
    assert sorted(first) == plain
    assert first == order(1) and first not in (order(2), plain)
    groups = [item // 256 for item in first]
    assert groups != sorted(groups)


def test_suppressions_go_by_kind_and_kernel(code, tmp_path):
    path = tmp_path / "known"
    for text, left in (("memory:fi*", 0), ("race:fill", 1), ("# none\nout-of-bounds:other", 1)):
        path.write_text(text)
        assert len(launch(code, "fill", np.zeros(1, np.uint32), suppressions=[path])) == left


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"check": "rase"}, "did you mean race"),
        ({"check": "all", "mode": "timing"}, "need functional mode"),
        ({"check": "all", "suppressions": ["/nowhere"]}, "cannot read the suppressions"),
        ({"timeout": 0}, "seconds above 0"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    with pytest.raises(UsageError, match=complaint):
        wavetank.Gpu(**arguments)
