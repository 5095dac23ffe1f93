"""MFMA and SMFMAC as matrices, with the register layouts of AMD's CDNA 3 guide (section 7).

CBSZ follows AMD's matrix instruction calculator, which broadcasts within each group of blocks.
"""

import re
from dataclasses import dataclass

import numpy as np

from tests.support.wave import LANES

_NAME = re.compile(
    r"v_(mfma|smfmac)_(\w32|f64)_(\d+)x(\d+)x(\d+)(?:_\d+b)?_?([a-z]+\d+)(?:_([bf][fp]8)|(_1k))?"
)
_LANE = np.arange(LANES)
#: For each value of BLGP, the lane from which each lane takes its part of B.
_B_LANES = [_LANE, _LANE % 32, _LANE % 32 + 32, (_LANE + 16) % 64]
_B_LANES += [_LANE % 16 + first for first in range(0, LANES, 16)]


def _eight_bit_values(fraction_bits, bias):
    """gfx942's formats have no infinity, and their one NaN is where -0 would be."""
    exponent, fraction = np.divmod(np.arange(128), 1 << fraction_bits)
    significand = fraction / (1 << fraction_bits) + (exponent > 0)
    positive = significand * 2.0 ** (np.maximum(exponent, 1) - bias)
    return np.concatenate([positive, [np.nan], -positive[1:]])


@dataclass(frozen=True)
class Element:
    size: int
    decode: object
    #: Magnitudes below this are denormal.
    smallest_normal: float = 0.0

    def values(self, words):
        with np.errstate(invalid="ignore"):
            return self.decode(np.ascontiguousarray(words).view(f"u{self.size}")).astype(np.float64)


ELEMENTS = {
    "i8": Element(1, lambda words: words.view(np.int8)),
    "fp8": Element(1, _eight_bit_values(3, 8).take),
    "bf8": Element(1, _eight_bit_values(2, 16).take),
    "f16": Element(2, lambda words: words.view(np.float16), 2.0**-14),
    "bf16": Element(2, lambda words: (words.astype(np.uint32) << 16).view(np.float32), 2.0**-126),
    "i32": Element(4, lambda words: words.view(np.int32)),
    "f32": Element(4, lambda words: words.view(np.float32), 2.0**-126),
    "xf32": Element(4, lambda words: (words >> 13 << 13).view(np.float32)),
    "f64": Element(8, lambda words: words.view(np.float64)),
}


@dataclass(frozen=True)
class Product:
    """D = A B + C for each of `blocks` blocks. A is `size` by `depth`, and D is square."""

    sparse: bool
    result_type: str
    a_type: str
    b_type: str
    size: int
    depth: int
    blocks: int

    @classmethod
    def named(cls, target, name):
        kind, result, size, _, depth, a_type, b_type, is_1k = _NAME.fullmatch(name).groups()
        size, depth = int(size), int(depth)
        items = {"f16": 4, "i8": 4, "bf16": 4 if is_1k or target == "gfx942" else 2}.get(a_type, 1)
        blocks = max(LANES * items // (size * depth), 1)
        return cls(kind == "smfmac", result, a_type, b_type or a_type, size, depth, blocks)

    @property
    def lane_depth(self):
        """How many consecutive values of k a lane holds."""
        return self.depth * self.size * self.blocks // LANES

    def register_counts(self):
        """For A, B and D."""
        b_count = self.lane_depth * ELEMENTS[self.b_type].size // 4
        d_count = self.blocks * self.size**2 // LANES * ELEMENTS[self.result_type].size // 4
        return b_count // 2 if self.sparse else b_count, b_count, d_count

    def input_places(self):
        """The (lane, item) of A[block, i, k], and likewise of B[block, k, j] by [block, j, k]."""
        block, i, k = np.indices((self.blocks, self.size, self.depth))
        return i + self.size * (block + self.blocks * (k // self.lane_depth)), k % self.lane_depth

    def output_places(self):
        """The (lane, item) of D[block, i, j]."""
        block, i, j = np.indices((self.blocks, self.size, self.size))
        if self.result_type == "f64":
            # The guide's general formula does not give the calculator's order for four blocks.
            return 16 * (i % 4) + 4 * block + j, i // 4
        blocks_in_item = -(-LANES * 4 // self.size**2)
        rows_in_item = LANES // blocks_in_item // self.size
        groups = self.size // (4 * rows_in_item)
        lane = j + self.size * (i // 4 % rows_in_item + rows_in_item * (block % blocks_in_item))
        return lane, i % 4 + 4 * (i // (4 * rows_in_item) + groups * (block // blocks_in_item))


def matrices(wave, statement):
    """Returns A[block, i, k], B[block, j, k] and C[block, i, j], as the instruction sees them."""
    product = Product.named(wave.target, statement.name)
    destination, *sources = statement.operands
    a, b = (
        _flushed(wave, name, ELEMENTS[name].values(wave.rows(source)))
        for name, source in zip((product.a_type, product.b_type), sources, strict=False)
    )
    c = _addend(wave, product, destination if product.sparse else sources[2])
    places = product.input_places()
    if product.sparse:
        return _spread(a, wave.rows(sources[2]), statement)[places], b[places], c
    if product.result_type == "f64":
        signs = [-1 if statement["neg"] >> bit & 1 else 1 for bit in range(3)]
        return signs[0] * a[places], signs[1] * b[places], signs[2] * c
    block, group = np.arange(product.blocks), 1 << statement["cbsz"]
    a_blocks, b_lanes = block - block % group + statement["abid"], _B_LANES[statement["blgp"]]
    return a[places][a_blocks], b[b_lanes][places], c


def _flushed(wave, name, values):
    """gfx90a flushes 16-bit inputs whatever the mode, and f32 inputs follow the mode."""
    flushes = wave.denormal_mode & 1 == 0 if name == "f32" else wave.target == "gfx90a"
    return np.where(flushes & (abs(values) < ELEMENTS[name].smallest_normal), 0, values)


def _addend(wave, product, operand):
    places = product.output_places()
    if operand[0] in "va":
        return ELEMENTS[product.result_type].values(wave.rows(operand))[places]
    return np.full(places[0].shape, float(operand))


def _spread(packed, index_register, statement):
    """Gives each pair of a lane's values its two places among four."""
    count = packed.shape[1]
    sets = 16 // count
    chosen = 0 if statement["cbsz"] & 3 else statement["abid"] % sets
    item = np.arange(count)
    places = 4 * (item // 2) + (index_register >> 2 * (count * chosen + item) & 3)
    dense = np.zeros((LANES, 2 * count))
    np.put_along_axis(dense, places, packed, axis=1)
    return dense
