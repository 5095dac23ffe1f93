"""Each resource that limits how many work-groups a compute unit holds."""

import numpy as np
import pytest

from tests.support.assembly import Kernel, assemble
from tests.support.timed import Loop
from wavetank import Gpu

SLEEP = "s_sleep 127"
PASSES = 10


@pytest.mark.parametrize(
    ("settings", "options", "shape", "resident"),
    [
        ({"cu.waves_per_simd": 2}, {}, {}, 8),
        ({"cu.vgprs_per_simd": 512}, {"next_free_vgpr": 168}, {}, 12),
        ({"cu.sgprs_per_simd": 224}, {"next_free_sgpr": 102}, {"group_size": 128}, 4),
        ({}, {}, {"lds": 12 << 10}, 5),
        ({"cu.barriers": 3}, {}, {"group_size": 128}, 3),
    ],
    ids=["wave slots", "VGPRs", "SGPRs", "LDS", "barriers"],
)
def test_one_group_too_many_waits_for_a_second_round(settings, options, shape, resident):
    loop = Loop(SLEEP, settings=settings | {"cu.count": 1}, **options)
    one, full, over = (loop.run(PASSES, n, **shape).cycles for n in (1, resident, resident + 1))
    round = PASSES * 127 * 64
    assert abs(full - one) < round / 10
    assert over - one == pytest.approx(round, rel=0.1)


@pytest.mark.parametrize(("count", "per_die"), [(3, 2), (10, 3)])
def test_dies_of_unequal_size_hold_a_full_grid_at_once(count, per_die):
    """A cooperative launch of this grid waits for ever if one group cannot start."""
    loop = Loop(SLEEP, settings={"cu.count": count, "cu.per_die": per_die})
    resident = 5 * count
    one, full, over = (loop.run(PASSES, n, lds=12 << 10) for n in (1, resident, resident + 1))
    round = PASSES * 127 * 64
    assert abs(full.cycles - one.cycles) < round / 10
    assert over.cycles - one.cycles == pytest.approx(round, rel=0.1)


def test_groups_spread_over_the_compute_units_before_they_share_one():
    loop = Loop(".rept 50\nv_add_f32 v1, v1, v2\n.endr")
    one, four = (loop.cycles_for_each(groups=groups, group_size=256) for groups in (1, 4))
    assert four == pytest.approx(one, abs=0.05)


def test_short_groups_start_no_faster_than_the_dispatcher_goes():
    loop = Loop("", settings={"dispatcher.group_cycles": 200})
    _, few, many = (loop.run(1, groups).cycles for groups in (100, 100, 300))
    assert many - few == pytest.approx(200 * 200, rel=0.005)


@pytest.mark.parametrize(("count", "per_die"), [(304, 38), (10, 3)])
def test_xcc_id_is_the_die_that_the_group_runs_on_in_both_modes(count, per_die):
    text = """
        s_load_dwordx2 s[4:5], s[0:1], 0
        s_getreg_b32 s6, hwreg(HW_REG_XCC_ID, 0, 4)
        s_lshl_b32 s2, s2, 2
        s_waitcnt 0
        s_store_dword s6, s[4:5], s2
    """
    code = assemble("gfx942", Kernel("where", text, "p"))
    settings = {"cu.count": count, "cu.per_die": per_die}
    dealt = np.arange(3 * count) % count % -(-count // per_die)
    for mode in ("functional", "timing"):
        gpu, dies = Gpu("mi300x", mode, settings=settings), np.zeros(3 * count, np.uint32)
        gpu.launch(gpu.load(code)["where"], len(dies), 64, dies)
        assert np.array_equal(dies, dealt)
