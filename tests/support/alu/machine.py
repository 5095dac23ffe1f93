"""Runs one instruction on the reference: operand fetch, modifiers, SDWA, DPP and write-back."""

from typing import NamedTuple

from tests.support.alu.formats import (
    F16,
    F32,
    F64,
    LANE_BIT,
    Float,
    Integer,
    Output,
    Packed,
    Pattern,
    ones,
)
from tests.support.alu.instruction import SPECIAL_DWORDS
from tests.support.alu.operation import Rest

LANES = 64
INVERSE_TWO_PI = {16: 0x3118, 32: 0x3E22F983, 64: 0x3FC45F306DC9C882}
#: The first bit and the width of each SDWA selection.
SELECTIONS = {
    **{f"BYTE_{index}": (8 * index, 8) for index in range(4)},
    **{f"WORD_{index}": (16 * index, 16) for index in range(2)},
    "DWORD": (0, 32),
}


class Wave(NamedTuple):
    """The scalar registers as one integer, and the vector registers as one for each lane."""

    scalars: int
    lanes: tuple[int, ...]

    def mask(self, name):
        return self.scalars >> 32 * SPECIAL_DWORDS[name] & ones(LANES)


def execute(instruction, wave, mode, target):
    """Returns the scalar state, and for each lane the patterns that its registers may match."""
    return _Execution(instruction, wave, mode, target).run()


def replace_bits(word, position, width, bits):
    return word & ~(ones(width) << position) | (bits & ones(width)) << position


def dpp_source(modifiers, lane):
    """The lane that supplies src0, or None where the control points outside the row or wave."""
    row, column = lane - lane % 16, lane % 16

    def in_row(index):
        return row + index if 0 <= index < 16 else None

    controls = {
        "quad_perm": lambda order: lane - lane % 4 + order[lane % 4],
        "row_shl": lambda count: in_row(column + int(count)),
        "row_shr": lambda count: in_row(column - int(count)),
        "row_ror": lambda count: row + (column - int(count)) % 16,
        "wave_shl": lambda _: lane + 1 if lane < 63 else None,
        "wave_shr": lambda _: lane - 1 if lane > 0 else None,
        "wave_rol": lambda _: (lane + 1) % 64,
        "wave_ror": lambda _: (lane - 1) % 64,
        "row_mirror": lambda _: row + 15 - column,
        "row_half_mirror": lambda _: lane - lane % 8 + 7 - lane % 8,
        "row_bcast": lambda last: None if lane <= int(last) else row - 1 if last == "15" else 31,
        "row_newbcast": lambda index: row + int(index),
    }
    for name in controls.keys() & modifiers.keys():
        return controls[name](modifiers[name])
    return lane


def constant(text, type_):
    """Hexadecimal text is a literal; the rest are inline constants."""
    element = type_.element if isinstance(type_, Packed) and type_.count == 2 else type_
    is_float = isinstance(element, Float)
    if text.startswith("0x"):
        if element.width < 64:
            return int(text, 16)
        return int(text, 16) << 32 if is_float else Integer(32, element.signed).wrap(int(text, 16))
    if "." not in text:
        return int(text)
    format_ = F64 if element.width == 64 else F16 if is_float and element.width == 16 else F32
    return INVERSE_TWO_PI[format_.width] if text.startswith("0.159") else format_.bits(float(text))


class _Execution:
    def __init__(self, instruction, wave, mode, target):
        self.instruction, self.wave, self.mode = instruction, wave, mode
        self.modifiers = instruction.modifiers
        self.context = {"mode": mode, "target": target}
        scale = int(self.modifiers.get("mul", 1)) / int(self.modifiers.get("div", 1))
        self.output = Output("clamp" in self.modifiers, scale)
        self.scalars = wave.scalars
        self.lanes = [[Pattern(bits)] for bits in wave.lanes]

    def run(self):
        for operand in self.instruction.results:
            if operand.type is LANE_BIT:
                self.scalars = replace_bits(self.scalars, operand.position, LANES, 0)
        operation = self.instruction.operation
        readers = [self._reader(*numbered) for numbered in enumerate(self.instruction.sources)]
        context = {name: self.context.get(name) for name in operation.context}
        for lane, first_registers in self._working_lanes():
            registers = self.wave.lanes[lane] if self.wave.lanes else 0
            values = [
                read(lane, registers if index else first_registers)
                for index, read in enumerate(readers)
            ]
            if "lane" in context:
                context["lane"] = lane
            results = operation.function(*values, **context)
            results = [results] if len(operation.results) == 1 else results
            for operand, value in zip(self.instruction.results, results, strict=True):
                self._write(operand, lane, value)
        return self.scalars, self.lanes

    def _working_lanes(self):
        """Yields each lane that writes, with the registers in which it finds src0."""
        if self.instruction.is_scalar:
            yield 0, 0
            return
        active = self.wave.mask("exec")
        is_dpp = "row_mask" in self.modifiers
        rows, banks = (int(self.modifiers.get(name, "f"), 16) for name in ("row_mask", "bank_mask"))
        for lane in range(LANES):
            if not active >> lane & rows >> lane // 16 & banks >> lane // 4 % 4 & 1:
                continue
            source = dpp_source(self.modifiers, lane) if is_dpp else lane
            if source is not None and active >> source & 1:
                yield lane, self.wave.lanes[source]
            elif "bound_ctrl" in self.modifiers:
                yield lane, 0

    def _reader(self, index, operand):
        if operand.is_vector:
            return lambda lane, registers: self._value(
                index, operand, registers >> operand.position
            )
        bits = self._uniform_bits(operand)
        if operand.type is LANE_BIT:
            return lambda lane, registers: bits >> lane & 1
        value = self._value(index, operand, bits)
        return lambda lane, registers: value

    def _uniform_bits(self, operand):
        if operand.place in ("src_vccz", "src_execz"):
            return int(self.wave.mask(operand.place[len("src_") : -1]) == 0)
        if operand.position is None:
            return constant(operand.place, operand.type)
        return self.wave.scalars >> operand.position

    def _value(self, index, operand, bits):
        type_ = operand.type
        if self.modifiers:
            bits = self._select(index, operand, bits)
        sign = 1 << type_.width - 1
        if operand.absolute:
            bits &= ~sign
        return type_.decode(bits ^ sign if operand.negated else bits, self.mode)

    def _select(self, index, operand, bits):
        """Applies the SDWA selection, or `op_sel` and the negations of the packed encoding."""
        bit, type_ = self.instruction.modifier_bit, operand.type
        if selection := self.modifiers.get(f"src{index}_sel"):
            position, width = SELECTIONS[selection]
            return Integer(width, operand.sign_extended).wrap(bits >> position)
        if not (isinstance(type_, Packed) and type_.count == 2):
            chosen = bits >> 16 * bit("op_sel", index) if type_.width == 16 else bits
            return chosen ^ bit("neg_lo", index) << type_.width - 1
        width = type_.element.width
        low = bits >> width * bit("op_sel", index) ^ bit("neg_lo", index) << width - 1
        high = bits >> width * bit("op_sel_hi", index, 1) ^ bit("neg_hi", index) << width - 1
        return low & ones(width) | high << width

    def _write(self, operand, lane, value):
        if operand.type is LANE_BIT:
            self.scalars |= int(value) << operand.position + lane
            return
        patterns = operand.type.encode(value, self.mode, self.output)
        if not operand.is_vector:
            ((bits, _),) = patterns
            self.scalars = replace_bits(self.scalars, operand.position, operand.type.width, bits)
            return
        self.lanes[lane] = [
            self._place(operand, old, new) for old in self.lanes[lane] for new in patterns
        ]

    def _place(self, operand, old, new):
        width, rest = operand.type.width, self.instruction.operation.rest
        if self.modifiers.get("dst_sel", "DWORD") != "DWORD":
            offset, width = SELECTIONS[self.modifiers["dst_sel"]]
            unused = self.modifiers["dst_unused"]
            if unused != "UNUSED_PRESERVE":
                extend = Integer(width, signed=unused == "UNUSED_SEXT").wrap
                new, offset, width = Pattern(*(extend(part) << offset for part in new)), 0, 32
        elif width >= 32 or rest is Rest.ZEROED:
            offset, width = 0, max(width, 32)
        elif rest is Rest.LOW_KEPT:
            offset = 16
        else:
            selects = self.modifiers.get("op_sel", [])[len(self.instruction.sources) :]
            offset = width * sum(bit << index for index, bit in enumerate(selects))
        position = operand.position + offset
        return Pattern(
            replace_bits(old.bits, position, width, new.bits),
            replace_bits(old.ignored, position, width, new.ignored),
        )
