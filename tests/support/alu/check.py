"""Runs lines of assembly on wavetank and on the reference, and compares all their registers."""

import os
from typing import NamedTuple

import numpy as np

from tests.support.alu import samples
from tests.support.alu.formats import LANE_BIT, Mode, ones
from tests.support.alu.instruction import parse
from tests.support.alu.machine import LANES, Wave, execute
from tests.support.assembly import Kernel, Module

#: Multiplies the number of random inputs, for a long run.
ROUNDS = int(os.environ.get("ALU_TEST_ROUNDS", "1"))
STATE_BYTES = samples.STATE_BITS // 8

# Each work-group is one wave, with its own row of scalar state and 64 rows of vector state.
LOAD_SCALARS = """
s_load_dwordx4 s[4:7], s[0:1], 0
s_lshl_b32 s3, s2, 6
s_waitcnt lgkmcnt(0)
s_load_dwordx16 s[8:23], s[4:5], s3
"""
LOAD_VECTORS = "v_or_b32 v16, s3, v0\nv_lshlrev_b32 v16, 6, v16\n" + "".join(
    f"global_load_dwordx4 v[{first}:{first + 3}], v16, s[6:7] offset:{4 * first}\n"
    for first in range(0, 16, 4)
)
SET_SPECIAL_REGISTERS = """
s_waitcnt vmcnt(0) lgkmcnt(0)
s_mov_b64 vcc, s[16:17]
s_mov_b64 exec, s[18:19]
s_mov_b32 m0, s20
s_cmp_lg_u32 s21, 0
"""
STORE_SCALARS = """
s_mov_b64 s[16:17], vcc
s_mov_b64 s[18:19], exec
s_mov_b32 s20, m0
s_cselect_b32 s21, 1, 0
s_add_u32 s4, s4, s3
s_addc_u32 s5, s5, 0
""" + "".join(
    f"s_store_dwordx4 s[{first + 8}:{first + 11}], s[4:5], {4 * first}\n"
    for first in range(0, 16, 4)
)
STORE_VECTORS = "s_mov_b64 exec, -1\n" + "".join(
    f"global_store_dwordx4 v16, v[{first}:{first + 3}], s[6:7] offset:{4 * first}\n"
    for first in range(0, 16, 4)
)


class Case(NamedTuple):
    """One instruction on v0 to v15, s8 to s15, VCC, EXEC, M0 and SCC.

    With `setreg` the kernel starts in the opposite of `mode` and writes the MODE register itself.
    """

    text: str
    mode: Mode = Mode()
    setreg: bool = False


def check(target, cases, random_waves=3, edges=False):
    """Fails with the first wrong result of each case that has one. A case may be just its text."""
    cases = [Case(case) if isinstance(case, str) else case for case in cases]
    inputs = (samples.waves(parse(case.text), random_waves * ROUNDS, edges) for case in cases)
    check_on(target, cases, inputs)


def check_on(target, cases, inputs):
    """Checks each case on its own list of waves, and returns the waves as wavetank left them."""
    assert cases
    kernels = [_kernel(f"case{index}", case) for index, case in enumerate(cases)]
    outputs, failures = [], []
    with Module(target, *kernels) as module:
        for kernel, case, waves in zip(kernels, cases, inputs, strict=True):
            instruction = parse(case.text)
            outputs.append(_launch(module, kernel, waves))
            for before, after in zip(waves, outputs[-1], strict=True):
                expected = execute(instruction, before, case.mode, target)
                if difference := _difference(instruction, before, after, *expected):
                    failures.append(f"{case.text} {_describe(case)}\n    {difference}")
                    break
    assert not failures, f"wrong on {target}:\n" + "\n".join(failures)
    return outputs


def _kernel(name, case):
    mode, set_mode = case.mode, ""
    if case.setreg:
        mode = Mode(*(value ^ ones(2 if index < 4 else 1) for index, value in enumerate(mode)))
        set_mode = f"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 0, 24), {case.mode.register}\n"
    load, store = ("", "") if case.text.startswith("s_") else (LOAD_VECTORS, STORE_VECTORS)
    before = LOAD_SCALARS + load + SET_SPECIAL_REGISTERS + set_mode
    after = STORE_SCALARS + store + "s_dcache_wb"
    return Kernel(name, before + case.text + after, "pp", mode._asdict())


def _launch(module, kernel, waves):
    scalars = _array(wave.scalars for wave in waves)
    lanes = _array(lane for wave in waves for lane in wave.lanes or [0])
    module.launch(kernel.name, scalars, lanes, groups=len(waves), group_size=LANES)
    states, count = _integers(lanes), len(waves[0].lanes)
    return [
        Wave(state, states[index * count : (index + 1) * count])
        for index, state in enumerate(_integers(scalars))
    ]


def _array(states):
    data = bytearray().join(state.to_bytes(STATE_BYTES, "little") for state in states)
    return np.frombuffer(data, np.uint32)


def _integers(array):
    data = array.tobytes()
    starts = range(0, len(data), STATE_BYTES)
    return [int.from_bytes(data[start : start + STATE_BYTES], "little") for start in starts]


def _difference(instruction, before, after, scalars, lanes):
    for lane, (actual, patterns) in enumerate(zip(after.lanes, lanes, strict=True)):
        if all((actual ^ bits) & ~ignored for bits, ignored in patterns):
            wrong = " or ".join(_wrong_dwords("v", actual, bits) for bits, _ in patterns)
            return f"lane {lane}: {_inputs(instruction, before, lane)}: {wrong}"
    if wrong_bits := after.scalars ^ scalars:
        lane = (wrong_bits.bit_length() - 1) % LANES
        wrong = _wrong_dwords("scalar dword ", after.scalars, scalars)
        return f"lane {lane}: {_inputs(instruction, before, lane)}: {wrong}"
    return None


def _wrong_dwords(prefix, actual, expected):
    pairs = zip(_array([actual]), _array([expected]), strict=True)
    return ", ".join(
        f"{prefix}{index} is {got:#x}, not {wanted:#x}"
        for index, (got, wanted) in enumerate(pairs)
        if got != wanted
    )


def _inputs(instruction, wave, lane):
    def show(operand):
        state = wave.lanes[lane] if operand.is_vector else wave.scalars
        if operand.type is LANE_BIT:
            return f"{operand.place}[lane]={state >> operand.position + lane & 1}"
        return f"{operand.place}={state >> operand.position & ones(max(operand.type.width, 32)):#x}"

    registers = [source for source in instruction.sources if source.position is not None]
    return " ".join([f"exec={wave.mask('exec'):#x}", *map(show, registers)])


def _describe(case):
    changed = case.mode._asdict().items() - Mode()._asdict().items()
    return " ".join(f"{name}={value}" for name, value in sorted(changed)) + " setreg" * case.setreg
