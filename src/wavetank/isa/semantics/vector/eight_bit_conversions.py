"""Conversions to and from gfx942's 8-bit floats."""

from functools import partial

from wavetank.ir.operations import join
from wavetank.ir.types import f32, u8, u16, u32, u64
from wavetank.ir.values import Value
from wavetank.isa.mode import FloatMode
from wavetank.isa.operands import Binder
from wavetank.isa.registry import Form, register
from wavetank.isa.semantics.eight_bit_floats import BF8, FP8, EightBitFloat
from wavetank.isa.semantics.vector.binding import bind_operation, valu
from wavetank.isa.semantics.vector.lowering import VectorInstruction
from wavetank.isa.semantics.vector.modifiers import Bits, Unused
from wavetank.isa.semantics.vector.operation import Operation


def _bind_to_byte(operation: Operation, binder: Binder) -> Form:
    """The top two bits of OP_SEL choose the byte of the destination, which keeps the others."""
    form = bind_operation(operation, binder)
    (instruction,) = form.arguments
    assert isinstance(instruction, VectorInstruction) and instruction.destination is not None
    byte = Bits(8 * (binder.fields["op_sel"] >> 2), 8)
    destination = instruction.destination._replace(part=byte, unused=Unused.KEEP)
    return form._replace(arguments=(instruction._replace(destination=destination),))


def _define(name: str, format: EightBitFloat) -> None:
    valu(u32, result=f32, names=f"v_cvt_f32_{name}")(format.decode)

    @valu(u32, result=u64, names=f"v_cvt_pk_f32_{name}")
    def widen_pair(pair: Value) -> Value:
        return join(format.decode(pair), format.decode(pair >> 8))

    @valu(f32, f32, result=u16, names=f"v_cvt_pk_{name}_f32")
    def narrow_pair(a: Value, b: Value, *, mode: FloatMode) -> Value:
        low, high = (format.encode(x, saturate=mode.saturates_f16).to(u8) for x in (a, b))
        return join(low, high)

    def narrow_at_random(a: Value, random: Value, *, mode: FloatMode) -> Value:
        return format.encode(a, saturate=mode.saturates_f16, random=random).to(u8)

    stochastic = Operation(narrow_at_random, (f32, u32), u8)
    register(f"v_cvt_sr_{name}_f32", partial(_bind_to_byte, stochastic))


_define("fp8", FP8)
_define("bf8", BF8)
