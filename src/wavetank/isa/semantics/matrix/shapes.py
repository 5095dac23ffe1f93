"""What a matrix opcode's name says, and where that puts each element in the registers.

An *item* is one value in each of the 64 lanes: part of a register, a register, or a pair.
"""

import re
from typing import NamedTuple, TypeVar

from wavetank.ir.types import Type, f32, f64, i32
from wavetank.ir.values import Value
from wavetank.isa.semantics.matrix.elements import ELEMENTS, Element
from wavetank.isa.targets import WAVE_SIZE

Index = TypeVar("Index", int, Value)

_NAME = re.compile(
    r"v_(?P<kind>mfma|smfmac)_(?P<result>[fi]\d+)_(?P<size>\d+)x(?P=size)x(?P<depth>\d+)"
    r"(?:_(?P<blocks>\d+)b)?(?P<separator>_)?(?P<a>[a-z]+\d+)(?:_(?P<b>[a-z]+8))?(?P<wide>_1k)?"
)
_RESULTS = {"f32": f32, "f64": f64, "i32": i32}

#: Names before gfx942 leave out the number of blocks. It follows from the items that A has.
_ITEMS_BEFORE_GFX942 = {"f64": 1, "f32": 1, "f16": 4, "bf16": 2, "bf16_1k": 4, "i8": 4}


class Shape(NamedTuple):
    """D = A * B + C for each block, where D is `size` by `size` and B has `depth` rows."""

    result: Type
    a: Element
    b: Element
    size: int
    depth: int
    blocks: int
    #: A holds two of every four elements of its rows.
    sparse: bool

    @classmethod
    def named(cls, name: str) -> "Shape | None":
        """The shape of an opcode, or None if it is no matrix opcode."""
        if not (parts := _NAME.fullmatch(name)):
            return None
        size, depth = int(parts["size"]), int(parts["depth"])
        if parts["separator"]:
            blocks = int(parts["blocks"] or 1)
        else:
            items = _ITEMS_BEFORE_GFX942[parts["a"] + (parts["wide"] or "")]
            blocks = WAVE_SIZE * items // (size * depth)
        a, b = ELEMENTS[parts["a"]], ELEMENTS[parts["b"] or parts["a"]]
        return cls(_RESULTS[parts["result"]], a, b, size, depth, blocks, parts["kind"] == "smfmac")

    @property
    def terms(self) -> int:
        """How many products go into each element of D."""
        return self.depth // 2 if self.sparse else self.depth

    @property
    def a_items(self) -> int:
        return self.terms * self.size * self.blocks // WAVE_SIZE

    @property
    def b_items(self) -> int:
        return self.depth * self.size * self.blocks // WAVE_SIZE

    @property
    def result_registers(self) -> int:
        return self.blocks * self.size**2 * self.result.size // (4 * WAVE_SIZE)

    def input_position(self, k: int, items: int) -> int:
        """Where column k of A or row k of B begins, as 64 * item + lane. Its blocks follow."""
        lane_group, item = divmod(k, items)
        return WAVE_SIZE * item + self.size * self.blocks * lane_group

    def result_position(self, block: Index, row: Index) -> tuple[Index, Index]:
        """The item and the lane at which a row of C or D begins."""
        if self.result == f64:
            # The same row of every block comes first, and then the next row.
            place = (row * self.blocks + block) * self.size
            return place // WAVE_SIZE, place % WAVE_SIZE
        # Four rows share their lanes, in four registers.
        place = (block * (self.size // 4) + row // 4) * self.size
        return place // WAVE_SIZE * 4 + row % 4, place % WAVE_SIZE
