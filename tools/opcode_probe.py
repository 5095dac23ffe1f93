"""Learns an opcode's name and syntax by showing LLVM chosen bit patterns."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from tools.llvm_disassembler import Disassembly, llvm_disassemble
from wavetank.isa.encodings import (
    DWORD,
    EXTENSION_LAYOUTS,
    EXTENSION_OF_SOURCE,
    FIRST_VECTOR,
    LAYOUTS,
    LITERAL,
    REGISTER_SCALES,
    Encoding,
    Extension,
    opcode_bits,
)
from wavetank.isa.targets import Target

Fields = dict[str, int]

_SOURCE_OF_EXTENSION = {extension: source for source, extension in EXTENSION_OF_SOURCE.items()}
_INVERSE_TWO_PI = 248

# Some opcodes decode only with one of these.
_STARTS: list[Fields] = [{}, {"gds": 1}, {"lds": 1}, {"dst_sel": 6}]

# Each operand field gets a number of its own, by which it is found in LLVM's text. The numbers
# are aligned for any register tuple, and too large to be printed as inline constants.
_FIRST_MARKER = 68
_OPERAND_FIELD = re.compile(
    r"[sv]?src\d?|[sv]dst|[sv]?addr|[sv]?data\d?|sbase|srsrc|ssamp|s?offset|simm16|literal"
)
_SOURCE_MODIFIER_FIELD = re.compile(r"(src\d_)?(neg|abs|sext)(_hi)?")
_MASK_FIELD = re.compile(r"neg|neg_hi|abs|op_sel|acc")
_BANK_FIELDS = ("acc", "acc_cd")
# These change which operands are printed, or how, and are left out of the search for modifiers.
_NOT_MODIFIERS = ("lds", "imm", "soe", "s0", "s1", "en", "target", "dpp_ctrl")

_WORD = re.compile(r"vmcnt.*|mrt0 off, off, off, off|(?:\(.*?\)|\[.*?\]|[^\s,])+")
# a16 is a modifier.
_REGISTER = re.compile(r"(-)?(\||sext\()?(?!a16$)([sva])\[?(\d+)(?::(\d+)\])?[|)]?")
_NUMBER = re.compile(r"\d+|0x[0-9a-f]+")
_MODIFIER_ALIASES = {"mul": "omod", "div": "omod"}


@dataclass(frozen=True)
class Form:
    """An opcode number in one encoding of one target, which may or may not be an instruction."""

    target: Target
    encoding: Encoding
    extension: Extension | None
    number: int

    @property
    def widths(self) -> Fields:
        """The width of every operand and modifier field."""
        layouts = [LAYOUTS[self.encoding]]
        if self.extension:
            layouts.append(EXTENSION_LAYOUTS[self.encoding, self.extension])
        return {name: each.widths[name] for each in layouts for name in each.operand_fields}

    def encode(self, fields: Fields) -> bytes:
        """The instruction, followed by its extension or else by the field `literal`."""
        layout = LAYOUTS[self.encoding]
        following = fields.get("literal", 0)
        if self.extension:
            following = EXTENSION_LAYOUTS[self.encoding, self.extension].pack(fields)
            fields = fields | {"src0": _SOURCE_OF_EXTENSION[self.extension]}
        bits = opcode_bits(self.encoding, self.number) | layout.pack(fields)
        return bits.to_bytes(layout.size, "little") + following.to_bytes(DWORD, "little")

    def show(self, fields: Fields) -> Disassembly | None:
        """LLVM's view of the instruction with these fields, or None if it is not this form."""
        shown = llvm_disassemble(self.target, self.encode(fields))
        # Where an opcode has no source, LLVM reads a bad extension as the next instruction.
        return None if shown and self.extension and shown.size == DWORD else shown

    def words(self, fields: Fields) -> list[str]:
        """LLVM's mnemonic, operands and modifiers; nothing if it sees no instruction."""
        shown = self.show(fields)
        return _WORD.findall(re.sub(r"/\*.*?\*/|;.*", "", shown.text)) if shown else []

    def start(self) -> Fields | None:
        """The simplest fields with which LLVM sees this form, or None if it is no instruction."""
        return next((fields for fields in _STARTS if self.show(fields)), None)


class Probe:
    """Works out the columns of the opcode table for a form that LLVM knows."""

    def __init__(self, form: Form, start: Fields) -> None:
        self._form = form
        self._widths = form.widths
        self._bare = form.words(start)
        self.mnemonic = self._bare[0]
        self._markers = self._choose_markers()
        self._fields = self._mark_operands(start)

    def operands(self) -> list[str]:
        """Each operand, written as `wavetank.isa.syntax.Operand.parse` reads it."""
        decorated = self._set_bits(
            self._fields, filter(_SOURCE_MODIFIER_FIELD.fullmatch, self._widths)
        )
        words = self._form.words(decorated)
        accumulating = self._form.words(self._set_bits(self._fields, _BANK_FIELDS))
        operands = []
        for position, word in enumerate(words[1:], start=1):
            if register := _REGISTER.fullmatch(word):
                operands.append(self._register(register, position, accumulating[position]))
            elif operand := self._other_operand(word):
                operands.append(operand)
        return operands

    def modifiers(self) -> list[str]:
        """Each modifier, written as `wavetank.isa.syntax.Modifier.parse` reads it."""
        names = [n for n in self._widths if n not in self._markers and n not in _NOT_MODIFIERS]
        words = self._form.words(self._set_bits(self._fields, names))[1:]
        if self._form.extension is Extension.DPP:
            # On 64 bits LLVM prints a complaint in place of the control, so it is added here.
            words = [word for word in words if not word.startswith("quad_perm")]
            words.insert(0, "dpp_ctrl")
        if "lds" not in words and "lds" in self._form.words(self._fields | {"lds": 1}):
            words.append("lds")
        return [
            _modifier(word)
            for word in words
            if not _REGISTER.fullmatch(word) and not self._other_operand(word)
        ]

    def _choose_markers(self) -> Fields:
        names = [name for name in [*self._widths, "literal"] if _OPERAND_FIELD.fullmatch(name)]
        if self._form.encoding is not Encoding.SMEM and "offset" in names:
            names.remove("offset")
        return {name: _FIRST_MARKER + 4 * index for index, name in enumerate(names)}

    def _mark_operands(self, start: Fields) -> Fields:
        # An atomic shows its result with glc; an SDWA compare shows its destination with sd.
        fields = self._set_bits(start, ["glc", "sd"])
        for name, marker in self._markers.items():
            values = [marker // REGISTER_SCALES.get(name, 1)]
            if self._widths.get(name) == FIRST_VECTOR.bit_length():
                values.insert(0, FIRST_VECTOR + marker)
            trials = [fields | {name: value} for value in values]
            fields = min([*trials, fields], key=self._complaints)
        return fields

    def _complaints(self, fields: Fields) -> float:
        shown = self._form.show(fields)
        return shown.complaints if shown else float("inf")

    def _set_bits(self, fields: Fields, names: Iterable[str]) -> Fields:
        """Turn the named fields on as far as LLVM lets: all bits of a mask, else the lowest."""
        for name in names:
            width = self._widths.get(name, 0)
            for bit in range(width if _MASK_FIELD.fullmatch(name) else min(width, 1)):
                trial = fields | {name: fields.get(name, 0) | 1 << bit}
                if self._form.show(trial):
                    fields = trial
        return fields

    def _field_marked(self, number: int) -> str:
        return next(name for name, marker in self._markers.items() if marker == number)

    def _register(self, register: re.Match[str], position: int, accumulating: str) -> str:
        negated, wrapper, bank, first, last = register.groups()
        field = self._field_marked(int(first))
        if bank == "v" and accumulating.startswith("a"):
            bank = "x"
        traits = [self._constant_type(field, position)] if "src" in field else []
        traits += ["neg" if negated else "", {"|": "abs", "sext(": "sext"}.get(wrapper, "")]
        count = int(last or first) - int(first) + 1
        return ":".join(filter(None, [field, f"{bank}{count}", *traits]))

    def _constant_type(self, field: str, position: int) -> str:
        """How the source prints constants; nothing for the usual way, b32."""
        scalar = self._set_bits(self._fields, ["s0", "s1"])

        def text(source: int, literal: int = 0) -> str:
            words = self._form.words(scalar | {field: source, "literal": literal})
            return words[position] if words else ""

        def literal_is_one(literal: int) -> bool:
            return not self._form.extension and text(LITERAL, literal) == "1.0"

        if field in REGISTER_SCALES:
            return ""
        inline = text(_INVERSE_TWO_PI)
        if inline == "0x3118":
            return "i16"
        if inline == "0.15915494309189532":
            return "f64" if literal_is_one(0x3FF0_0000) else "b64"
        if literal_is_one(0x3C00):
            return "f16" if literal_is_one(0x1_3C00) else "pk16"
        return ""

    def _other_operand(self, word: str) -> str | None:
        if _NUMBER.fullmatch(word):
            return f"{self._field_marked(int(word, 0))}:{self._number_kind(word)}"
        operands_by_start = {
            "vcc": "vcc:implicit",
            "off": "addr:v1" if "addr" in self._widths else "vaddr:v1",
            "hwreg": "simm16:hwreg",
            "vmcnt": "simm16:waitcnt",
            "sendmsg": "simm16:sendmsg",
            "mrt": "target:export",
            "attr": "attr:attribute" if "attr" in self._widths else "src0:attribute",
            "invalid_param_": "vsrc:parameter" if "vsrc" in self._widths else "src1:parameter",
        }
        return operands_by_start.get(re.split(r"[^a-z_]", word)[0])

    def _number_kind(self, marked: str) -> str:
        """Tell the ways to print an immediate apart by how they print zero and a marker."""
        if not marked.startswith("0x"):
            return "decimal" if "0" in self._bare else "optional"
        if "gpr_idx()" in self._bare:
            return "gpr_idx"
        return "hex" if "0x0" in self._bare else "integer"


def _modifier(word: str) -> str:
    name, _, value = word.partition(":")
    if value.startswith("swizzle"):
        return "swizzle"
    if re.fullmatch(r"\[[01,]+\]", value):
        return f"{name}:{value.count(',') + 1}"
    return _MODIFIER_ALIASES.get(name, name)
