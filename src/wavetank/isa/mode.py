"""The MODE register, as far as it changes what instructions mean."""

from enum import IntEnum
from typing import NamedTuple

from wavetank.binary.descriptor import KernelDescriptor
from wavetank.ir.types import Type

DX10_CLAMP = 1 << 8
IEEE = 1 << 9
FP16_OVERFLOW = 1 << 23
GPR_INDEXING = 1 << 27
VECTOR_SKIP = 1 << 28
_ROUNDING_AND_DENORMALS = 0xFF

#: Code is decoded anew for each value of these bits, so that no instruction tests them.
DECODING_BITS = (
    _ROUNDING_AND_DENORMALS | DX10_CLAMP | IEEE | FP16_OVERFLOW | GPR_INDEXING | VECTOR_SKIP
)


class Rounding(IntEnum):
    NEAREST_EVEN = 0
    UP = 1
    DOWN = 2
    TOWARD_ZERO = 3


class FloatMode(NamedTuple):
    """The rules for floating point. f32 has its own; f16 and f64 share theirs."""

    bits: int

    @classmethod
    def of(cls, mode: int) -> "FloatMode":
        return cls(mode & DECODING_BITS & ~(GPR_INDEXING | VECTOR_SKIP))

    def rounding(self, type: Type) -> Rounding:
        return Rounding(self.bits >> (0 if type.bits == 32 else 2) & 3)

    def flushes_inputs(self, type: Type) -> bool:
        return not self.bits >> (4 if type.bits == 32 else 6) & 1

    def flushes_results(self, type: Type) -> bool:
        return not self.bits >> (5 if type.bits == 32 else 7) & 1

    @property
    def clamps_nan(self) -> bool:
        return bool(self.bits & DX10_CLAMP)

    @property
    def ieee(self) -> bool:
        return bool(self.bits & IEEE)

    @property
    def saturates_f16(self) -> bool:
        return bool(self.bits & FP16_OVERFLOW)


def initial_mode(descriptor: KernelDescriptor) -> int:
    """The MODE register with which a kernel's waves start."""
    return int(
        descriptor.float_round_mode_32
        | descriptor.float_round_mode_16_64 << 2
        | descriptor.float_denorm_mode_32 << 4
        | descriptor.float_denorm_mode_16_64 << 6
        | descriptor.enable_dx10_clamp * DX10_CLAMP
        | descriptor.enable_ieee_mode * IEEE
        | descriptor.fp16_ovfl * FP16_OVERFLOW
    )
