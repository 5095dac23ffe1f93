"""What each opcode does, written once against `isa.machine`. One module holds one family."""

import importlib

from wavetank.isa.decoder import Instruction
from wavetank.isa.encodings import Encoding
from wavetank.isa.mode import VECTOR_SKIP
from wavetank.isa.operands import Binder, Context, Slot
from wavetank.isa.registry import BINDERS, Form, nothing
from wavetank.isa.stops import UnsupportedInstruction

_FAMILIES = (
    "scalar.arithmetic",
    "scalar.control",
    "scalar.registers",
    "vector.bits",
    "vector.comparisons",
    "vector.conversions",
    "vector.cube_maps",
    "vector.division",
    "vector.floating",
    "vector.integer",
    "vector.moves",
    "vector.sums",
    "vector.transcendental",
    "memory.buffer",
    "memory.flat",
    "memory.global_sync",
    "memory.lds",
    "memory.scalar",
    "memory.shuffles",
)
#: Most programs need none of these, and start sooner without them.
_RARE_FAMILIES = ("matrix", "memory.buffer_formats", "vector.eight_bit_conversions")


def _define(families: tuple[str, ...]) -> None:
    for family in families:
        importlib.import_module(f"{__name__}.{family}")


_define(_FAMILIES)

_GRAPHICS = ("exp", "image_", "v_interp_", "v_screen_partition_")
SCALAR_ENCODINGS = (
    Encoding.SOP1,
    Encoding.SOP2,
    Encoding.SOPC,
    Encoding.SOPK,
    Encoding.SOPP,
    Encoding.SMEM,
)


def bind(instruction: Instruction, context: Context) -> tuple[Form, list[Slot]]:
    """An instruction's form, and what it has in the form's slots.

    Raises `IllegalInstruction` for a reserved operand, and `UnsupportedInstruction`.
    """
    name = instruction.name
    if context.mode & VECTOR_SKIP and instruction.encoding not in SCALAR_ENCODINGS:
        return Form(nothing), []
    if name.startswith(_GRAPHICS):
        raise UnsupportedInstruction(
            f"{name} is for graphics or images; wavetank runs compute only"
        )
    if name not in BINDERS:
        _define(_RARE_FAMILIES)
    if name not in BINDERS:
        raise UnsupportedInstruction(f"{name} is not implemented")
    binder = Binder(instruction, context)
    return BINDERS[name](binder), binder.slots
