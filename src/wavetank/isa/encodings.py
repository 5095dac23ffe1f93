"""The bit layouts of gfx9 instructions, with the field names of AMD's ISA manuals."""

import ctypes
import enum
import functools
from collections.abc import Mapping
from typing import ClassVar


class Encoding(enum.StrEnum):
    """An instruction format."""

    SOP2 = "SOP2"
    SOP1 = "SOP1"
    SOPC = "SOPC"
    SOPK = "SOPK"
    SOPP = "SOPP"
    SMEM = "SMEM"
    VOP1 = "VOP1"
    VOP2 = "VOP2"
    VOPC = "VOPC"
    VOP3A = "VOP3A"
    VOP3B = "VOP3B"
    VOP3P = "VOP3P"
    MAI = "MAI"
    DS = "DS"
    FLAT = "FLAT"
    GLOBAL = "GLOBAL"
    SCRATCH = "SCRATCH"
    MUBUF = "MUBUF"
    MTBUF = "MTBUF"
    MIMG = "MIMG"
    EXP = "EXP"
    VINTRP = "VINTRP"


class Extension(enum.StrEnum):
    """A second dword that extends a VOP1, VOP2 or VOPC instruction."""

    SDWA = "SDWA"
    DPP = "DPP"


#: In bytes. An instruction is one or two of these.
DWORD = 4
#: The source operand that stands for a literal in the next dword.
LITERAL = 255
#: The source operand that stands for v0.
FIRST_VECTOR = 256
#: The source operands that stand for small integers.
INTEGER_OF_SOURCE = {128 + n: n for n in range(65)} | {192 + n: -n for n in range(1, 17)}
#: What `saddr` holds in a GLOBAL or SCRATCH instruction that has none.
NO_SCALAR_ADDRESS = 0x7F
#: Fields that name a scalar register in units of several.
REGISTER_SCALES = {"sbase": 2, "srsrc": 4, "ssamp": 4}
#: The values of src0 that announce an extension.
EXTENSION_OF_SOURCE = {249: Extension.SDWA, 250: Extension.DPP}


class Layout(ctypes.LittleEndianStructure):
    """The bit fields of one or two dwords, from the lowest bit up."""

    #: The width of each field, in bits.
    widths: ClassVar[dict[str, int]]
    #: The fields that hold operands and modifiers.
    operand_fields: ClassVar[tuple[str, ...]]
    size: ClassVar[int]

    def operands(self) -> dict[str, int]:
        """The value of each operand and modifier."""
        return {name: getattr(self, name) for name in self.operand_fields}

    @classmethod
    def unpack(cls, bits: int) -> dict[str, int]:
        """The operands and modifiers that these bits hold."""
        return cls.from_buffer_copy(bits.to_bytes(cls.size, "little")).operands()

    @classmethod
    def pack(cls, values: Mapping[str, int]) -> int:
        """The bits that hold these values. Names that are not fields are ignored."""
        fields = {name: value for name, value in values.items() if name in cls.widths}
        return int.from_bytes(bytes(cls(**fields)), "little")


def bit_fields(declaration: str) -> type[Layout]:
    """Make a structure from fields written `name:bits`, or `name:-bits` if they are signed."""
    fields = [(name, int(bits)) for name, bits in (f.split(":") for f in declaration.split())]
    widths = {name: abs(bits) for name, bits in fields}
    size = sum(abs(bits) for _, bits in fields) // 8
    signed, unsigned = (
        (ctypes.c_int32, ctypes.c_uint32) if size == DWORD else (ctypes.c_int64, ctypes.c_uint64)
    )
    members = {
        "_fields_": [(name, signed if bits < 0 else unsigned, abs(bits)) for name, bits in fields],
        "widths": widths,
        "operand_fields": tuple(n for n in widths if n not in ("op", "prefix", "seg", "_")),
        "size": size,
    }
    return type("Layout", (Layout,), members)


_VOP3_SOURCES = "src0:9 src1:9 src2:9"
_FLAT = "lds:1 seg:2 glc:1 slc:1 op:7 scc:1 prefix:6 addr:8 data:8 saddr:7 acc:1 vdst:8"

# Where targets give a bit different names, the name is gfx90a's. `_` is reserved.
LAYOUTS: dict[Encoding, type[Layout]] = {
    Encoding.SOP2: bit_fields("ssrc0:8 ssrc1:8 sdst:7 op:7 prefix:2"),
    Encoding.SOP1: bit_fields("ssrc0:8 op:8 sdst:7 prefix:9"),
    Encoding.SOPC: bit_fields("ssrc0:8 ssrc1:8 op:7 prefix:9"),
    Encoding.SOPK: bit_fields("simm16:16 sdst:7 op:5 prefix:4"),
    Encoding.SOPP: bit_fields("simm16:16 op:7 prefix:9"),
    Encoding.SMEM: bit_fields(
        "sbase:6 sdata:7 _:1 soe:1 nv:1 glc:1 imm:1 op:8 prefix:6 offset:-21 _:4 soffset:7"
    ),
    Encoding.VOP1: bit_fields("src0:9 op:8 vdst:8 prefix:7"),
    Encoding.VOP2: bit_fields("src0:9 vsrc1:8 vdst:8 op:6 prefix:1"),
    Encoding.VOPC: bit_fields("src0:9 vsrc1:8 op:8 prefix:7"),
    Encoding.VOP3A: bit_fields(
        f"vdst:8 abs:3 op_sel:4 clamp:1 op:10 prefix:6 {_VOP3_SOURCES} omod:2 neg:3"
    ),
    Encoding.VOP3B: bit_fields(
        f"vdst:8 sdst:7 clamp:1 op:10 prefix:6 {_VOP3_SOURCES} omod:2 neg:3"
    ),
    Encoding.VOP3P: bit_fields(
        "vdst:8 neg_hi:3 op_sel:3 op_sel_hi2:1 clamp:1 op:7 prefix:9 "
        f"{_VOP3_SOURCES} op_sel_hi:2 neg:3"
    ),
    Encoding.MAI: bit_fields(
        f"vdst:8 cbsz:3 abid:4 acc_cd:1 op:7 prefix:9 {_VOP3_SOURCES} acc:2 blgp:3"
    ),
    Encoding.DS: bit_fields(
        "offset0:8 offset1:8 gds:1 op:8 acc:1 prefix:6 addr:8 data0:8 data1:8 vdst:8"
    ),
    Encoding.FLAT: bit_fields(f"offset:13 {_FLAT}"),
    Encoding.GLOBAL: bit_fields(f"offset:-13 {_FLAT}"),
    Encoding.SCRATCH: bit_fields(f"offset:-13 {_FLAT}"),
    Encoding.MUBUF: bit_fields(
        "offset:12 offen:1 idxen:1 glc:1 scc:1 lds:1 slc:1 op:7 _:1 prefix:6 "
        "vaddr:8 vdata:8 srsrc:5 _:2 acc:1 soffset:8"
    ),
    Encoding.MTBUF: bit_fields(
        "offset:12 offen:1 idxen:1 glc:1 op:4 dfmt:4 nfmt:3 prefix:6 "
        "vaddr:8 vdata:8 srsrc:5 scc:1 slc:1 acc:1 soffset:8"
    ),
    Encoding.MIMG: bit_fields(
        "_:7 scc:1 dmask:4 unorm:1 glc:1 da:1 a16:1 acc:1 lwe:1 op:7 slc:1 prefix:6 "
        "vaddr:8 vdata:8 srsrc:5 ssamp:5 _:5 d16:1"
    ),
    Encoding.EXP: bit_fields(
        "en:4 target:6 compr:1 done:1 vm:1 _:13 prefix:6 vsrc0:8 vsrc1:8 vsrc2:8 vsrc3:8"
    ),
    Encoding.VINTRP: bit_fields("vsrc:8 attrchan:2 attr:6 op:2 vdst:8 prefix:6"),
}

#: What the `prefix` field holds. Where prefixes overlap, the longest wins.
PREFIXES: dict[Encoding, int] = {
    Encoding.SOP2: 0b10,
    Encoding.SOP1: 0b101111101,
    Encoding.SOPC: 0b101111110,
    Encoding.SOPK: 0b1011,
    Encoding.SOPP: 0b101111111,
    Encoding.SMEM: 0b110000,
    Encoding.VOP1: 0b0111111,
    Encoding.VOP2: 0b0,
    Encoding.VOPC: 0b0111110,
    Encoding.VOP3A: 0b110100,
    Encoding.VOP3B: 0b110100,
    Encoding.VOP3P: 0b110100111,
    Encoding.MAI: 0b110100111,
    Encoding.DS: 0b110110,
    Encoding.FLAT: 0b110111,
    Encoding.GLOBAL: 0b110111,
    Encoding.SCRATCH: 0b110111,
    Encoding.MUBUF: 0b111000,
    Encoding.MTBUF: 0b111010,
    Encoding.MIMG: 0b111100,
    Encoding.EXP: 0b110001,
    Encoding.VINTRP: 0b110101,
}

#: What the `seg` field holds.
SEGMENTS = {Encoding.FLAT: 0, Encoding.SCRATCH: 1, Encoding.GLOBAL: 2}

FLAT_ENCODINGS = tuple(SEGMENTS)
#: What src0 holds in the VOP3 forms of the interpolation instructions.
INTERPOLATION_SOURCE = bit_fields("attr:6 attrchan:2 high:1 _:23")

_SDWA_SOURCES = " ".join(
    f"src{n}_sel:3 src{n}_sext:1 src{n}_neg:1 src{n}_abs:1 _:1 s{n}:1" for n in (0, 1)
)
_SDWA = bit_fields(f"src0:8 dst_sel:3 dst_unused:2 clamp:1 omod:2 {_SDWA_SOURCES}")
_SDWA_COMPARE = bit_fields(f"src0:8 sdst:7 sd:1 {_SDWA_SOURCES}")
_DPP = bit_fields(
    "src0:8 dpp_ctrl:9 _:2 bound_ctrl:1 src0_neg:1 src0_abs:1 src1_neg:1 src1_abs:1 "
    "bank_mask:4 row_mask:4"
)

EXTENSION_LAYOUTS: dict[tuple[Encoding, Extension], type[Layout]] = {
    (Encoding.VOP1, Extension.SDWA): _SDWA,
    (Encoding.VOP2, Extension.SDWA): _SDWA,
    (Encoding.VOPC, Extension.SDWA): _SDWA_COMPARE,
    (Encoding.VOP1, Extension.DPP): _DPP,
    (Encoding.VOP2, Extension.DPP): _DPP,
    (Encoding.VOPC, Extension.DPP): _DPP,
}


@functools.cache
def _bits(encoding: Encoding, **values: int) -> int:
    return LAYOUTS[encoding].pack(values)


def opcode_bits(encoding: Encoding, number: int) -> int:
    """The first dword of an instruction that has this opcode and zero in every operand."""
    first = _bits(encoding, prefix=PREFIXES[encoding], seg=SEGMENTS.get(encoding, 0))
    return first + number * _bits(encoding, op=1)


def _encodings_by_prefix() -> dict[int, Encoding]:
    """The encoding that each value of a dword's top bits selects, up to those that share it."""
    encodings: dict[int, Encoding] = {}
    for encoding in sorted(Encoding, key=lambda each: LAYOUTS[each].widths["prefix"]):
        span = 1 << (_LONGEST_PREFIX - LAYOUTS[encoding].widths["prefix"])
        first = PREFIXES[encoding] * span
        encodings |= dict.fromkeys(range(first, first + span), encoding)
    return encodings


_LONGEST_PREFIX = 9
_PREFIX_SHIFT = 32 - _LONGEST_PREFIX
_ENCODINGS_BY_PREFIX = _encodings_by_prefix()
_OPCODE_MASKS = {each: _bits(each, prefix=-1, op=-1, seg=-1) for each in Encoding}


def without_operands(word: int) -> int:
    """An instruction's first dword, with zero in every operand."""
    encoding = _ENCODINGS_BY_PREFIX.get(word >> _PREFIX_SHIFT)
    return word & _OPCODE_MASKS[encoding] if encoding else word


def opcode_numbers(encoding: Encoding) -> list[int]:
    """The values of the encoding's opcode field that do not spell a longer prefix."""
    widths = LAYOUTS[encoding].widths
    return [
        number
        for number in range(1 << widths.get("op", 0))
        if PREFIXES[_ENCODINGS_BY_PREFIX[opcode_bits(encoding, number) >> _PREFIX_SHIFT]]
        == PREFIXES[encoding]
    ]
