"""Runs assembly on rows of a NumPy array, for checks that need no ALU reference."""

from tests.support.assembly import run


def on_rows(body, rows, target="gfx90a", **options):
    """Runs `body` for each row of four dwords, which it finds and leaves in v[4:7]."""
    load = """
    s_load_dwordx2 s[4:5], s[0:1], 0
    v_lshl_or_b32 v3, s2, 6, v0
    v_lshlrev_b32 v3, 4, v3
    s_waitcnt lgkmcnt(0)
    global_load_dwordx4 v[4:7], v3, s[4:5]
    s_waitcnt vmcnt(0)
    """
    store = "\ns_mov_b64 exec, -1\nglobal_store_dwordx4 v3, v[4:7], s[4:5]"
    run(target, load + body + store, rows, groups=len(rows) // 64, **options)
