"""Random instructions end, or fault, within the program's memory."""

import struct

import pytest

from tests.support import device
from tests.support.arena import arenas
from tests.support.assembly import Kernel, assemble
from tests.support.fuzzing import damaged, number, outcomes
from wavetank.isa.decoder import IllegalInstruction, decode
from wavetank.isa.disassembler import disassemble
from wavetank.isa.encodings import EXTENSION_OF_SOURCE, LAYOUTS, Encoding, opcode_bits
from wavetank.isa.opcodes import opcodes
from wavetank.isa.targets import TARGETS

REGISTERS = 16
#: Fills the first registers of both kinds, and M0, from the arguments.
PROLOGUE = "\n".join(
    [
        "s_load_dword s16, s[0:1], 64",
        "s_load_dwordx16 s[0:15], s[0:1], 0",
        "s_waitcnt 0",
        "s_mov_b32 m0, s16",
        "v_lshlrev_b32 v16, 2, v0",
        *(f"v_mov_b32 v{index}, s{index}" for index in range(REGISTERS)),
        *(f"v_add_u32 v{index}, v{index}, v16" for index in range(0, REGISTERS, 4)),
    ]
)
PLACEHOLDER = struct.pack("<I", 0xBF80_0007) * 16
ENDS = struct.pack("<I", 0xBF81_0000) * 16
SOURCE_OF_EXTENSION = {extension: source for source, extension in EXTENSION_OF_SOURCE.items()}
NARROW = {"sbase": REGISTERS // 2, "srsrc": REGISTERS // 4}


def template(target):
    options = {"next_free_vgpr": 24, "next_free_sgpr": 24, "group_segment_fixed_size": 256}
    options |= {"private_segment_fixed_size": 64}
    if target in ("gfx90a", "gfx942"):
        options["accum_offset"] = 20
    return assemble(target, Kernel("k", PROLOGUE + "\ns_nop 7" * 16, options=options))


def instruction(generator, target):
    """Each encoding is as likely as any other. Most operands are registers that have a value."""
    if generator.random() < 0.05:
        return generator.randbytes(4)
    encoding = generator.choice(sorted({it.encoding for it in opcodes(target)} - {Encoding.EXP}))
    opcode = generator.choice([it for it in opcodes(target) if it.encoding is encoding])
    layout = LAYOUTS[encoding]
    fields = {}
    for name in layout.operand_fields:
        width = layout.widths[name]
        usual = generator.randrange(0, NARROW.get(name, REGISTERS), 2) if width >= 5 else 0
        usual += 256 * generator.getrandbits(1) if width == 9 else 0
        fields[name] = generator.choices(
            [usual, (1 << width) - 1, generator.getrandbits(width)], [7, 1, 2]
        )[0]
    if opcode.extension:
        fields["src0"] = SOURCE_OF_EXTENSION[opcode.extension]
    bits = opcode_bits(encoding, opcode.number) | layout.pack(fields)
    code = bits.to_bytes(layout.size, "little") + generator.randbytes(4)
    try:
        return code[: decode(target, code).size]
    except IllegalInstruction:
        return code


def run(generator, arena, binary, *, damage_descriptor=False):
    kernel, queue = arena.load(binary)["k"], device.Aql(arena)
    if damage_descriptor:
        arena.space.write(kernel, damaged(generator, arena.space.read(kernel, 64)))
    values = [number(generator, 64, arena.addresses) for _ in range(REGISTERS // 2)]
    arguments = arena.place(struct.pack("<8QI", *values, number(generator, 32)))
    size = generator.choice([1, 64, 100])
    packet = bytearray(device.dispatch(kernel, arguments, grid=(size, 1, 1), group=(size, 1, 1)))
    struct.pack_into("<II", packet, 24, generator.choice([0, 64]), generator.choice([0, 256]))
    queue.submit(bytes(packet))
    return arena.outcome(queue.queue, lambda: queue.read_index)


@pytest.mark.parametrize(
    ("target", "mode", "translation"),
    [
        ("gfx900", "functional", "never"),
        ("gfx942", "functional", "never"),
        ("gfx90a", "functional", "always"),
        ("gfx90a", "timing", "never"),
    ],
)
def test_random_instructions(target, mode, translation, monkeypatch):
    monkeypatch.setenv("WAVETANK_TRANSLATE", translation)
    binary = template(target)
    assert binary.count(PLACEHOLDER) == 1

    def attempt(generator):
        code = b"".join(instruction(generator, TARGETS[target]) for _ in range(3))
        try:
            return run(generator, new_arena(), binary.replace(PLACEHOLDER, (code + ENDS)[:64]))
        except Exception as error:
            error.add_note(f"the code is {code.hex(' ', 4)}")
            raise

    with arenas(target, mode) as new_arena:
        assert {"done", "memory"} <= outcomes(30, attempt).keys()


@pytest.mark.parametrize("mode", ["functional", "timing"])
@pytest.mark.parametrize("target", ["gfx900", "gfx942"])
def test_random_kernel_descriptors(target, mode):
    binary = template(target)
    with arenas(target, mode) as new_arena:
        counts = outcomes(60, lambda it: run(it, new_arena(), binary, damage_descriptor=True))
    assert {"done", "memory"} <= counts.keys()


@pytest.mark.parametrize("target", TARGETS)
def test_whatever_decodes_can_be_disassembled(target):
    def attempt(generator):
        try:
            decoded = decode(TARGETS[target], instruction(generator, TARGETS[target]))
        except IllegalInstruction:
            return "illegal"
        assert disassemble(decoded).startswith(decoded.name)
        return "legal"

    assert outcomes(200, attempt).keys() == {"legal", "illegal"}
