"""The opcode table against LLVM's view."""

import random
from pathlib import Path

import pytest

from tools.generate_opcodes import generate_table
from tools.llvm_disassembler import llvm_disassemble
from wavetank.isa.decoder import decode
from wavetank.isa.opcodes import TABLE_PATH, opcode_names
from wavetank.isa.targets import TARGETS

SDWA_SOURCE = 249


def test_the_table_is_current():
    table = Path(TABLE_PATH).read_text().splitlines()
    assert table == generate_table().splitlines(), "run python -m tools.generate_opcodes"


@pytest.mark.parametrize("target", TARGETS.values(), ids=list(TARGETS))
def test_whatever_llvm_finds_in_random_bits_is_in_the_table(target):
    """Looks for holes without the generator's knowledge of where opcodes lie."""
    generator = random.Random(target.name)
    found = set()
    for _ in range(20_000):
        # Unused fields must be zero for LLVM, so the operands are sparse.
        operands = generator.getrandbits(64) & generator.getrandbits(64) & generator.getrandbits(64)
        code = (operands | generator.getrandbits(16) << 16).to_bytes(8, "little")
        # LLVM's behaviour on reserved SDWA selectors is undefined.
        shown = None if code[0] == SDWA_SOURCE else llvm_disassemble(target, code)
        if shown and not shown.complaints:
            instruction = decode(target, code)
            mnemonic = instruction.name + instruction.syntax.suffix
            assert (mnemonic, instruction.size) == (shown.text.split()[0], shown.size)
            found.add(mnemonic)
    assert len(found) > 400


@pytest.mark.parametrize(
    ("name", "targets"),
    [
        ("v_mad_mix_f32", "gfx900 gfx902"),
        ("v_fma_mix_f32", "gfx906 gfx908 gfx90a gfx942"),
        ("v_mfma_f32_4x4x1f32", "gfx908 gfx90a"),
        ("v_mfma_f32_4x4x1_16b_f32", "gfx942"),
        ("v_pk_fma_f32", "gfx90a gfx942"),
        ("v_madak_f32", "gfx900 gfx902 gfx906 gfx908 gfx90a"),
    ],
)
def test_each_target_has_its_own_names(name, targets):
    having = [target.name for target in TARGETS.values() if name in opcode_names(target)]
    assert having == targets.split()
