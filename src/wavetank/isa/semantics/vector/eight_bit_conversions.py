"""Conversions to and from gfx942's 8-bit floats."""

from wavetank.ir.operations import join
from wavetank.ir.types import f32, u8, u16, u32, u64
from wavetank.ir.values import Value
from wavetank.isa.mode import FloatMode
from wavetank.isa.semantics.eight_bit_floats import BF8, FP8, EightBitFloat
from wavetank.isa.semantics.vector.binding import valu


def _define(name: str, format: EightBitFloat) -> None:
    valu(u32, result=f32, names=f"v_cvt_f32_{name}")(format.decode)

    @valu(u32, result=u64, names=f"v_cvt_pk_f32_{name}")
    def widen_pair(pair: Value) -> Value:
        return join(format.decode(pair), format.decode(pair >> 8))

    @valu(f32, f32, result=u16, names=f"v_cvt_pk_{name}_f32")
    def narrow_pair(a: Value, b: Value, *, mode: FloatMode) -> Value:
        low, high = (format.encode(x, saturate=mode.saturates_f16).to(u8) for x in (a, b))
        return join(low, high)

    @valu(f32, u32, result=u8, names=f"v_cvt_sr_{name}_f32")
    def narrow_at_random(a: Value, random: Value, *, mode: FloatMode) -> Value:
        return format.encode(a, saturate=mode.saturates_f16, random=random).to(u8)


_define("fp8", FP8)
_define("bf8", BF8)
