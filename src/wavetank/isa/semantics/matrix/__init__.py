"""The matrix opcodes, v_mfma_* and v_smfmac_*. They ignore EXEC and the rounding mode."""

import functools
from collections.abc import Sequence

from wavetank.ir.types import f32, f64, i32
from wavetank.isa.decoder import IllegalInstruction
from wavetank.isa.opcodes import opcode_names
from wavetank.isa.operands import VECTOR_REGISTERS, Binder, Operand, Place
from wavetank.isa.registry import Form, register
from wavetank.isa.semantics.matrix.arithmetic import Arithmetic
from wavetank.isa.semantics.matrix.elements import BF16, F32
from wavetank.isa.semantics.matrix.product import Indices, Source, multiply
from wavetank.isa.semantics.matrix.shapes import Shape
from wavetank.isa.targets import TARGETS, WAVE_SIZE

_LANES = range(WAVE_SIZE)

#: For each BLGP, the quarter of the wave that each quarter reads B from.
_B_QUARTERS = (None, (0, 1, 0, 1), (2, 3, 2, 3), (1, 2, 3, 0), *((n,) * 4 for n in range(4)))


def _bind(shape: Shape, binder: Binder) -> Form:
    fields = binder.fields
    accumulator = fields["acc_cd"] or not binder.target.unified_registers
    d = binder.vector(fields["vdst"], accumulator)
    a = _vector(binder, "src0", fields["acc"] & 1)
    b = _vector(binder, "src1", fields["acc"] >> 1)
    if shape.sparse:
        sources, indices = (Source(a), Source(b), Source(d)), _indices(shape, binder)
    else:
        c = binder.source(fields["src2"], shape.result, accumulator)
        sources, indices = _modified(shape, binder, a, b, c), None
    return Form(multiply, (shape, _arithmetic(shape, binder), d, sources, indices))


def _vector(binder: Binder, field: str, accumulator: int) -> Operand:
    if binder.fields[field] < VECTOR_REGISTERS:
        raise IllegalInstruction(f"{binder.instruction.name} needs a vector register as {field}")
    return binder.vector(binder.fields[field], accumulator)


def _indices(shape: Shape, binder: Binder) -> Indices:
    sets = 32 // (2 * shape.a_items)
    chosen = 0 if binder.fields["cbsz"] & 3 else binder.fields["abid"] % sets
    return Indices(_vector(binder, "src2", 0), chosen)


def _modified(
    shape: Shape, binder: Binder, a: Operand, b: Operand, c: Operand
) -> tuple[Source, Source, Source]:
    """The sources of a dense product, as CBSZ, ABID and BLGP change them."""
    blgp = binder.fields["blgp"]
    c_lanes = _LANES if _straddles_result(shape, binder, c) else None
    if shape.result != f64:
        return Source(a, _a_lanes(shape, binder)), Source(b, _b_lanes(blgp)), Source(c, c_lanes)
    signs = 0 if binder.target.name == "gfx90a" else blgp
    negate_a, negate_b, negate_c = (bool(signs >> bit & 1) for bit in range(3))
    return Source(a, None, negate_a), Source(b, None, negate_b), Source(c, c_lanes, negate_c)


def _straddles_result(shape: Shape, binder: Binder, c: Operand) -> bool:
    """Whether writing some rows of D would change other rows of C."""
    distance = abs(binder.fields["src2"] % VECTOR_REGISTERS - binder.fields["vdst"])
    return c.place is Place.VECTOR and 0 < distance < shape.result_registers


def _a_lanes(shape: Shape, binder: Binder) -> Sequence[int] | None:
    """Each run of 2**CBSZ blocks reads A from its block number ABID."""
    run, chosen = 1 << binder.fields["cbsz"], binder.fields["abid"]
    if run == 1 or shape.blocks == 1:
        return None
    if not chosen < run <= shape.blocks:
        raise IllegalInstruction(f"CBSZ and ABID name a block that {binder.instruction.name} lacks")
    size = shape.size
    return tuple(lane - lane % (run * size) + chosen * size + lane % size for lane in _LANES)


def _b_lanes(blgp: int) -> Sequence[int] | None:
    if (quarters := _B_QUARTERS[blgp]) is None:
        return None
    return tuple(16 * quarters[lane // 16] + lane % 16 for lane in _LANES)


def _arithmetic(shape: Shape, binder: Binder) -> Arithmetic:
    mode, target = binder.float_mode, binder.target.name
    saturates = mode.saturates_f16 and (shape.a.overflows or shape.result == i32)
    if shape.a.bits == 16 and target in ("gfx908", "gfx90a"):
        flushes = target == "gfx90a"
        # Products of f16 are too coarse to leave a denormal, whatever they cancel.
        may_vanish = shape.a == BF16
        return Arithmetic(shape.a_items, flushes, flushes, flushes and may_vanish, saturates)
    flushes = shape.a == F32 and mode.flushes_inputs(f32)
    return Arithmetic(flushes_factors=flushes, saturates=saturates)


_TARGETS = [target for target in TARGETS.values() if target.accumulators]
for _name in frozenset().union(*map(opcode_names, _TARGETS)):
    if _shape := Shape.named(_name):
        register(_name, functools.partial(_bind, _shape))
