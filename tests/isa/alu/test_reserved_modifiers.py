"""Modifier values that mean nothing stop the kernel, instead of giving some result."""

import pytest

import wavetank
from tests.support.assembly import run
from wavetank.engine.faults import FaultKind

MOVE_WITH_SDWA, MOVE_WITH_DPP = 0x7E0002F9, 0x7E0002FA


@pytest.mark.parametrize(
    ("target", "words", "message"),
    [
        ("gfx900", (MOVE_WITH_SDWA, 0x0006_0701), "SDWA dst_sel 7"),
        ("gfx900", (MOVE_WITH_SDWA, 0x0007_0601), "SDWA src0_sel 7"),
        ("gfx900", (MOVE_WITH_SDWA, 0x0006_1E01), "SDWA dst_unused 3"),
        ("gfx942", (MOVE_WITH_DPP, 0xFF01_0001), "DPP control 0x100"),
        ("gfx942", (MOVE_WITH_DPP, 0xFF01_3101), "DPP control 0x131"),
        ("gfx942", (MOVE_WITH_DPP, 0xFF01_6001), "DPP control 0x160"),
        ("gfx908", (MOVE_WITH_DPP, 0xFF01_5001), "DPP control 0x150"),
    ],
)
def test_reserved_value_is_an_illegal_instruction(target, words, message):
    with pytest.raises(wavetank.GpuFault, match=message) as caught:
        run(target, f".long {words[0]}, {words[1]}")
    assert caught.value.fault.kind is FaultKind.ILLEGAL_INSTRUCTION
