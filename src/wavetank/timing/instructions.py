"""Sorts instructions into the kinds that the model tells apart."""

import re
from ctypes import Structure, c_uint8, c_uint16
from dataclasses import dataclass
from enum import IntEnum, IntFlag, auto

from wavetank.config import GpuConfig
from wavetank.engine.state import NOTE_SIZE
from wavetank.isa.decoder import Instruction
from wavetank.isa.encodings import FLAT_ENCODINGS, Encoding
from wavetank.isa.targets import WAVE_SIZE


class Kind(IntEnum):
    #: What the wave does by itself, with no unit.
    WAIT = 0
    IDLE = auto()
    #: What needs only the wave's own SIMD.
    SCALAR = auto()
    BRANCH = auto()
    MESSAGE = auto()
    BASIC = auto()
    PACKED_F32 = auto()
    F64 = auto()
    INTEGER_MULTIPLY = auto()
    WIDE_MULTIPLY = auto()
    WIDE_INTEGER = auto()
    TRANSCENDENTAL = auto()
    TRANSCENDENTAL_F64 = auto()
    MATRIX_F16 = auto()
    MATRIX_I8 = auto()
    MATRIX_F32 = auto()
    MATRIX_F64 = auto()
    #: What reaches beyond it.
    SCALAR_LOAD = auto()
    SCALAR_STORE = auto()
    SCALAR_CONTROL = auto()
    VECTOR_LOAD = auto()
    VECTOR_STORE = auto()
    VECTOR_ATOMIC = auto()
    VECTOR_CONTROL = auto()
    LDS = auto()
    GLOBAL_SYNC = auto()
    BARRIER = auto()
    END = auto()


def _from(first: Kind, last: Kind) -> tuple[Kind, ...]:
    return tuple(kind for kind in Kind if first <= kind <= last)


ALU_KINDS = _from(Kind.BASIC, Kind.TRANSCENDENTAL_F64)
MATRIX_KINDS = _from(Kind.MATRIX_F16, Kind.MATRIX_F64)
SCALAR_MEMORY_KINDS = _from(Kind.SCALAR_LOAD, Kind.SCALAR_CONTROL)
VECTOR_MEMORY_KINDS = _from(Kind.VECTOR_LOAD, Kind.VECTOR_CONTROL)


class Trait(IntFlag):
    #: It reads a clock or talks to other waves, so it must not run ahead of the model.
    COMMUNICATES = auto()
    BYPASSES_L1 = auto()
    #: Its lines are the first to be evicted.
    STREAMS = auto()
    #: It is encoded as FLAT, GLOBAL or SCRATCH.
    FLAT = auto()
    #: A FLAT instruction, which may reach the LDS and so counts on both wait counters.
    GENERIC = auto()
    #: It empties its own cache.
    INVALIDATES = auto()
    # The last two are known only once it has run.
    TAKEN = auto()
    #: Its line of code, or a page that it reaches, has yet to arrive.
    AWAITS = auto()


class Note(Structure):
    """What the model keeps in an instruction's record. A tape's `Entry` begins with it."""

    _fields_ = (
        ("kind", c_uint8),
        ("traits", c_uint8),
        # Its cycles, if it is arithmetic or a branch. s_waitcnt: its operand. An idle instruction:
        # its issue slots. The LDS: the dwords that each lane sends to it.
        ("amount", c_uint16),
    )


@dataclass(frozen=True)
class Annotator:
    """Equal ones share their records."""

    #: By kind: an instruction's cycles, the matrix core's rate, or 0.
    costs: tuple[int, ...]

    def __call__(self, instruction: Instruction) -> bytes:
        if instruction.encoding is Encoding.MAI:
            note = _matrix(instruction, self.costs)
        else:
            note = _note(instruction)
            note.amount = self.costs[note.kind] or note.amount
        return bytes(note).ljust(NOTE_SIZE, b"\0")


def annotator_for(gpu: GpuConfig) -> Annotator:
    issue = gpu.cu.issue_cycles
    costs = {Kind.SCALAR: issue, Kind.BRANCH: issue}
    for kind in ALU_KINDS:
        costs[kind] = max(getattr(gpu.alu, f"{kind.name.lower()}_cycles"), issue)
    for kind in MATRIX_KINDS:
        costs[kind] = getattr(gpu.matrix, f"{kind.name.lower().partition('_')[2]}_rate")
    return Annotator(tuple(costs.get(kind, 0) for kind in Kind))


_SLOTS_PER_SLEEP = 16
_MATRIX_NAME = re.compile(r"v_(s?)mfmac?_\w+?_(\d+)x(\d+)x(\d+)_?(?:\d+b_)?([a-z]+\d+)(\w*)")
_MATRIX_KINDS = {"f32": Kind.MATRIX_F32, "f64": Kind.MATRIX_F64} | dict.fromkeys(
    ("i8", "fp8", "bf8"), Kind.MATRIX_I8
)
#: A matrix core writes this many dwords of its result in a cycle, at most.
_RESULTS_PER_CYCLE = 32
_VECTOR_KINDS = (
    (re.compile(r"v_(rcp|rsq|sqrt)_f64"), Kind.TRANSCENDENTAL_F64),
    (re.compile(r"v_(rcp|rsq|sqrt|exp|log|sin|cos)_|v_trig|v_m?qsad"), Kind.TRANSCENDENTAL),
    (re.compile(r"v_pk_\w+_f32"), Kind.PACKED_F32),
    (re.compile(r"v_\w+_f64"), Kind.F64),
    (re.compile(r"v_mul_(lo|hi)_[iu]32$"), Kind.INTEGER_MULTIPLY),
    (re.compile(r"v_mad_[iu]64"), Kind.WIDE_MULTIPLY),
    (re.compile(r"v_\w+_[biu]64"), Kind.WIDE_INTEGER),
)
_BRANCHES = ("s_branch", "s_cbranch", "s_setpc", "s_swappc", "s_call")
_MESSAGES = ("s_sendmsg", "s_trap", "s_icache", "s_setprio", "s_sethalt", "s_wakeup", "s_ttrace")


def kind_of(instruction: Instruction) -> Kind:
    return Kind(Annotator((0,) * len(Kind))(instruction)[Note.kind.offset])


def _note(instruction: Instruction) -> Note:
    name, encoding = instruction.name, instruction.encoding
    if name.startswith("v_"):
        return Note(next((kind for rule, kind in _VECTOR_KINDS if rule.match(name)), Kind.BASIC))
    if encoding is Encoding.SMEM:
        return _scalar_memory(instruction)
    if encoding is Encoding.DS:
        return _data_share(instruction)
    return _scalar(instruction) if name.startswith("s_") else _vector_memory(instruction)


def _scalar(instruction: Instruction) -> Note:
    name, operand = instruction.name, instruction.fields.get("simm16", 0)
    if name == "s_waitcnt":
        return Note(Kind.WAIT, amount=operand)
    if name == "s_nop":
        return Note(Kind.IDLE, amount=(operand & 0xF) + 1)
    if name == "s_sleep":
        return Note(Kind.IDLE, Trait.COMMUNICATES, (operand & 0x7F) * _SLOTS_PER_SLEEP + 1)
    if name.startswith(_MESSAGES):
        return Note(Kind.MESSAGE, 0 if name == "s_setprio" else Trait.COMMUNICATES)
    if name.startswith("s_endpgm"):
        return Note(Kind.END)
    if name == "s_barrier":
        return Note(Kind.BARRIER)
    return Note(Kind.BRANCH if name.startswith(_BRANCHES) else Kind.SCALAR)


def _scalar_memory(instruction: Instruction) -> Note:
    name, coherent = instruction.name, Trait.COMMUNICATES | Trait.BYPASSES_L1
    if "_load_" in name:
        return Note(Kind.SCALAR_LOAD, coherent if instruction.fields["glc"] else 0)
    if "_store_" in name or "_atomic_" in name:
        return Note(Kind.SCALAR_STORE, coherent)
    return Note(Kind.SCALAR_CONTROL, Trait.COMMUNICATES | Trait.INVALIDATES * ("_inv" in name))


def _data_share(instruction: Instruction) -> Note:
    if instruction.name.startswith("ds_gws"):
        return Note(Kind.GLOBAL_SYNC, Trait.COMMUNICATES)
    sent = sum(each.registers for each in instruction.syntax.operands if each.field != "vdst")
    return Note(Kind.LDS, amount=sent)


def _vector_memory(instruction: Instruction) -> Note:
    name, fields, encoding = instruction.name, instruction.fields, instruction.encoding
    traits = Trait.FLAT * (encoding in FLAT_ENCODINGS) | Trait.STREAMS * fields["slc"]
    traits |= Trait.GENERIC * (encoding is Encoding.FLAT)
    # Where there are several dies, glc means the work-group's scope and scc the device's.
    coherent = fields["scc"] if instruction.target.several_dies else fields["glc"]
    if "_atomic_" in name:
        return Note(Kind.VECTOR_ATOMIC, traits | Trait.COMMUNICATES)
    if "_store_" in name:
        return Note(Kind.VECTOR_STORE, traits | Trait.COMMUNICATES * coherent)
    if "_load_" in name:
        return Note(Kind.VECTOR_LOAD, traits | (Trait.COMMUNICATES | Trait.BYPASSES_L1) * coherent)
    empties_l1 = name.startswith("buffer_wbinvl1") or (name == "buffer_inv" and bool(coherent))
    return Note(Kind.VECTOR_CONTROL, Trait.COMMUNICATES | Trait.INVALIDATES * empties_l1)


def _matrix(instruction: Instruction, rates: tuple[int, ...]) -> Note:
    match = _MATRIX_NAME.fullmatch(instruction.name)
    assert match is not None, instruction.name
    sparse, depth, element, suffix = match[1], int(match[4]), match[5], match[6]
    registers = instruction.syntax.operands[0].registers
    amount = registers // (2 if element == "f64" else 1) * depth // (2 if sparse else 1)
    older_bf16 = element == "bf16" and not suffix and not instruction.target.several_dies
    if older_bf16 or element == "xf32":
        amount *= 2
    least = 16 if element == "f64" else registers * 64 // _RESULTS_PER_CYCLE
    kind = _MATRIX_KINDS.get(element, Kind.MATRIX_F16)
    return Note(kind, 0, max(amount * WAVE_SIZE // max(rates[kind], 1), least))
