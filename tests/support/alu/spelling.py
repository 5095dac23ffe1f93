"""Writes assembly text for an opcode, and says which targets and encodings have it."""

import functools
import itertools
import zlib

import pytest

from tests.support.alu.check import ROUNDS
from tests.support.alu.formats import LANE_BIT, Float, Mixed, Packed
from tests.support.alu.instruction import OPERATIONS
from tests.support.alu.operation import Implicit
from wavetank.isa.opcodes import opcodes
from wavetank.isa.targets import TARGETS

#: The operand that is a constant in the instruction, counted among the sources.
CONSTANT_SOURCE = {"madmk": 1, "fmamk": 1, "madak": 2, "fmaak": 2}
OPCODES_IN_A_TEST = 48


@functools.cache
def _forms_by_name(target):
    forms = {}
    for opcode in opcodes(TARGETS[target]):
        forms.setdefault(opcode.name, set()).add((opcode.extension or opcode.encoding).name)
    return forms


def forms(name, target):
    """Names such as VOP2, VOP3A and SDWA. Empty if the target does not have the opcode."""
    return _forms_by_name(target).get(name, set())


def names_on(target, form=None):
    available = (name for name in OPERATIONS if forms(name, target))
    return [name for name in available if form is None or form in forms(name, target)]


def by_target(names, declare=False):
    """Parameters (target, names) that spread the opcodes over the targets that have them."""
    chosen = {target: [] for target in TARGETS}
    for name in names:
        targets = [target for target in TARGETS if forms(name, target)]
        chosen[targets[zlib.crc32(name.encode()) % len(targets)]].append(name)
    batches = (
        (target, names[start : start + OPCODES_IN_A_TEST])
        for target, names in chosen.items()
        for start in range(0, len(names), OPCODES_IN_A_TEST)
    )
    return [
        pytest.param(
            target,
            batch,
            id=f"{target}-{batch[0]}",
            marks=[pytest.mark.opcodes(*batch)] if declare else [],
        )
        for target, batch in batches
    ]


def one_of_each_class(names):
    """The first opcode with each list of operand types. A long run takes all."""
    classes = {}
    for name in names:
        operation = OPERATIONS[name]
        key = name if ROUNDS > 1 else (operation.results, operation.sources, operation.rest)
        classes.setdefault(key, name)
    return list(classes.values())


def written(types):
    return [type_ for type_ in types if not isinstance(type_, Implicit)]


def source_types(name):
    return written(OPERATIONS[name].sources)


def is_float(type_):
    type_ = type_.type if isinstance(type_, Implicit) else type_
    return isinstance(type_.element if isinstance(type_, Packed) else type_, Float | Mixed)


def register(file, first, type_):
    last = first + (type_.width - 1) // 32
    return f"{file}[{first}:{last}]" if last > first else f"{file}{first}"


def spell(name, suffix="", modifiers="", sources=(), first_result=None):
    """The result is in v0 or s8, and sources in v4, v8, v12 or s10, s12, s14.

    `sources` are templates for the first sources, such as "-|{}|", "1.0" or "{scalar}".
    """
    operation = OPERATIONS[name]
    file, starts = ("s", (8, 10, 12, 14)) if name.startswith("s_") else ("v", (0, 4, 8, 12))
    is_short = suffix in ("_e32", "_sdwa", "_dpp")
    result = starts[0] if first_result is None else first_result
    operands = [
        ("vcc" if is_short else "s[8:9]") if type_ is LANE_BIT else register(file, start, type_)
        for type_, start in zip(written(operation.results), (result, starts[1]), strict=False)
    ]
    templates = itertools.chain(sources, itertools.repeat("{}"))
    for type_, start, template in zip(source_types(name), starts[1:], templates, strict=False):
        if type_ is LANE_BIT:
            operands.append("vcc" if is_short else "s[14:15]")
        else:
            scalar = register("s", 10, type_)
            operands.append(template.format(register(file, start, type_), scalar=scalar))
    return f"{name}{suffix} {', '.join(operands)} {modifiers}".strip()


def has_constant(name):
    return name.split("_")[1] in CONSTANT_SOURCE


def spell_shortest(name, target, sources=()):
    """An opcode that holds a constant gets pi."""
    if has_constant(name):
        constant = "0x4248" if name.endswith("f16") else "0x40490fdb"
        sources = ["{}"] * CONSTANT_SOURCE[name.split("_")[1]] + [constant]
    has_two_sizes = len(forms(name, target) - {"SDWA", "DPP"}) > 1
    return spell(name, "_e32" if has_two_sizes else "", sources=sources)


def spell_long(name, target, modifiers="", sources=()):
    has_two_sizes = len(forms(name, target) - {"SDWA", "DPP"}) > 1
    return spell(name, "_e64" if has_two_sizes else "", modifiers, sources)


def bit_list(name, bits):
    return f"{name}:[{','.join(map(str, bits))}]"
