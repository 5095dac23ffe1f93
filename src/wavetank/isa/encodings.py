"""The bit layouts of gfx9 instructions, with the field names of AMD's ISA manuals."""

import ctypes
import enum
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


#: The source operand that stands for a literal in the next dword.
LITERAL = 255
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


def _layout(declaration: str) -> type[Layout]:
    """Make a structure from fields written `name:bits`, or `name:-bits` if they are signed."""
    fields = [(name, int(bits)) for name, bits in (f.split(":") for f in declaration.split())]
    widths = {name: abs(bits) for name, bits in fields}
    size = sum(abs(bits) for _, bits in fields) // 8
    signed, unsigned = (
        (ctypes.c_int32, ctypes.c_uint32) if size == 4 else (ctypes.c_int64, ctypes.c_uint64)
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
    Encoding.SOP2: _layout("ssrc0:8 ssrc1:8 sdst:7 op:7 prefix:2"),
    Encoding.SOP1: _layout("ssrc0:8 op:8 sdst:7 prefix:9"),
    Encoding.SOPC: _layout("ssrc0:8 ssrc1:8 op:7 prefix:9"),
    Encoding.SOPK: _layout("simm16:16 sdst:7 op:5 prefix:4"),
    Encoding.SOPP: _layout("simm16:16 op:7 prefix:9"),
    Encoding.SMEM: _layout(
        "sbase:6 sdata:7 _:1 soe:1 nv:1 glc:1 imm:1 op:8 prefix:6 offset:-21 _:4 soffset:7"
    ),
    Encoding.VOP1: _layout("src0:9 op:8 vdst:8 prefix:7"),
    Encoding.VOP2: _layout("src0:9 vsrc1:8 vdst:8 op:6 prefix:1"),
    Encoding.VOPC: _layout("src0:9 vsrc1:8 op:8 prefix:7"),
    Encoding.VOP3A: _layout(
        f"vdst:8 abs:3 op_sel:4 clamp:1 op:10 prefix:6 {_VOP3_SOURCES} omod:2 neg:3"
    ),
    Encoding.VOP3B: _layout(f"vdst:8 sdst:7 clamp:1 op:10 prefix:6 {_VOP3_SOURCES} omod:2 neg:3"),
    Encoding.VOP3P: _layout(
        "vdst:8 neg_hi:3 op_sel:3 op_sel_hi2:1 clamp:1 op:7 prefix:9 "
        f"{_VOP3_SOURCES} op_sel_hi:2 neg:3"
    ),
    Encoding.MAI: _layout(
        f"vdst:8 cbsz:3 abid:4 acc_cd:1 op:7 prefix:9 {_VOP3_SOURCES} acc:2 blgp:3"
    ),
    Encoding.DS: _layout(
        "offset0:8 offset1:8 gds:1 op:8 acc:1 prefix:6 addr:8 data0:8 data1:8 vdst:8"
    ),
    Encoding.FLAT: _layout(f"offset:13 {_FLAT}"),
    Encoding.GLOBAL: _layout(f"offset:-13 {_FLAT}"),
    Encoding.SCRATCH: _layout(f"offset:-13 {_FLAT}"),
    Encoding.MUBUF: _layout(
        "offset:12 offen:1 idxen:1 glc:1 scc:1 lds:1 slc:1 op:7 _:1 prefix:6 "
        "vaddr:8 vdata:8 srsrc:5 _:2 acc:1 soffset:8"
    ),
    Encoding.MTBUF: _layout(
        "offset:12 offen:1 idxen:1 glc:1 op:4 dfmt:4 nfmt:3 prefix:6 "
        "vaddr:8 vdata:8 srsrc:5 scc:1 slc:1 acc:1 soffset:8"
    ),
    Encoding.MIMG: _layout(
        "_:7 scc:1 dmask:4 unorm:1 glc:1 da:1 a16:1 acc:1 lwe:1 op:7 slc:1 prefix:6 "
        "vaddr:8 vdata:8 srsrc:5 ssamp:5 _:5 d16:1"
    ),
    Encoding.EXP: _layout(
        "en:4 target:6 compr:1 done:1 vm:1 _:13 prefix:6 vsrc0:8 vsrc1:8 vsrc2:8 vsrc3:8"
    ),
    Encoding.VINTRP: _layout("vsrc:8 attrchan:2 attr:6 op:2 vdst:8 prefix:6"),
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

_SDWA_SOURCES = " ".join(
    f"src{n}_sel:3 src{n}_sext:1 src{n}_neg:1 src{n}_abs:1 _:1 s{n}:1" for n in (0, 1)
)
_SDWA = _layout(f"src0:8 dst_sel:3 dst_unused:2 clamp:1 omod:2 {_SDWA_SOURCES}")
_SDWA_COMPARE = _layout(f"src0:8 sdst:7 sd:1 {_SDWA_SOURCES}")
_DPP = _layout(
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


def opcode_bits(encoding: Encoding, number: int) -> int:
    """The first dword of an instruction that has this opcode and zero in every operand."""
    layout = LAYOUTS[encoding]
    values = {"prefix": PREFIXES[encoding], "op": number, "seg": SEGMENTS.get(encoding, 0)}
    fields = {name: value for name, value in values.items() if name in layout.widths}
    return int.from_bytes(bytes(layout(**fields)), "little")
