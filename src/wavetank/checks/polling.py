"""Tells from the code around a load whether it watches a value that other waves change.

An atomic load of the LDS, or of a work-group's scope, is a plain load once it is compiled. So is
the load with which a compare-and-swap loop begins.
"""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wavetank.checks.bystander import Use
from wavetank.checks.footprint import address_registers, footprint_of
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.program import fetch
from wavetank.isa.decoder import LONGEST_INSTRUCTION, IllegalInstruction, Instruction, decode
from wavetank.isa.encodings import Encoding
from wavetank.isa.operands import Context, Slot
from wavetank.isa.registry import Form
from wavetank.isa.semantics import bind
from wavetank.isa.stops import UnsupportedInstruction
from wavetank.isa.targets import Target

#: In bytes: the longest loop that counts as spinning, and how far ahead of it a first look can be.
_LOOP_SIZE, _REACH = 160, 256


class Located(NamedTuple):
    pc: int
    instruction: Instruction

    @property
    def target(self) -> int | None:
        """Where it branches to."""
        distance = self.instruction.branch_distance
        return None if distance is None else self.pc + distance


@functools.lru_cache(maxsize=1 << 14)
def _decoded(target: Target, code: bytes) -> Instruction:
    return decode(target, code)


def instructions_from(space: AddressSpace, target: Target, pc: int, size: int) -> Iterator[Located]:
    try:
        code, offset = fetch(space, pc, size + LONGEST_INSTRUCTION), 0
        while offset < size:
            instruction = _decoded(target, code[offset : offset + LONGEST_INSTRUCTION])
            yield Located(pc + offset, instruction)
            offset += instruction.size
    except (BadAddress, IllegalInstruction):
        return


def loop_around(space: AddressSpace, target: Target, pc: int, size: int) -> list[Located]:
    """The first loop of at most about `size` bytes that holds this address, or nothing."""
    for each in instructions_from(space, target, pc, size):
        if each.instruction.name in ("s_endpgm", "s_setpc_b64"):
            break
        if (head := each.target) is not None and each.pc - size <= head <= pc:
            return list(instructions_from(space, target, head, each.pc + 4 - head))
    return []


def _spins(space: AddressSpace, context: Context, load: Located) -> bool:
    """Whether a loop reads the same address again and again, and stores nothing.

    A compiler would have taken a plain load out of such a loop.
    """
    loop = loop_around(space, context.target, load.pc, _LOOP_SIZE)
    if not loop or any(each.instruction.name == "s_barrier" for each in loop):
        return False
    try:
        bound = [bind(each.instruction, context) for each in (load, *loop)]
    except (IllegalInstruction, UnsupportedInstruction):
        return False
    varying = 0
    for each, (form, slots) in zip(loop, bound[1:], strict=True):
        footprint = footprint_of(form)
        if footprint.does(Use.STORE):
            return False
        read, written = footprint.registers(slots)
        # A compiler may put the same constant or base into a register on every round.
        if each.instruction.name != "v_mov_b32" or read & _written_by(bound[1:]):
            varying |= written
    return not address_registers(*bound[0]) & varying


def _written_by(bound: Sequence[tuple[Form, list[Slot]]]) -> int:
    sets = (footprint_of(form).registers(slots).written for form, slots in bound)
    return functools.reduce(operator.or_, sets)


def _is_swap_of(load: Instruction, other: Instruction) -> bool:
    in_lds = load.encoding is Encoding.DS
    swaps = "ds_cmpst_rtn" in other.name if in_lds else "atomic_cmpswap" in other.name
    return swaps and ("x2" in load.name or "b64" in load.name) == other.name.endswith(("x2", "64"))


def is_poll(space: AddressSpace, context: Context, access: Located) -> bool:
    """Of a load of at most two dwords, or of an atomic that returns a value."""
    if _spins(space, context, access):
        return True
    own = access.instruction
    for each in instructions_from(space, context.target, access.pc + own.size, _REACH):
        other = each.instruction
        if other.name in ("s_barrier", "s_endpgm", "s_setpc_b64"):
            break
        # The first round of a loop is often a copy in front of it.
        is_copy = other.name == own.name and _offset(other) == _offset(own)
        if (is_copy or _is_swap_of(own, other)) and _spins(space, context, each):
            return True
    return False


def _offset(instruction: Instruction) -> list[int | None]:
    return [instruction.fields.get(name) for name in ("offset", "offset0", "offset1")]
