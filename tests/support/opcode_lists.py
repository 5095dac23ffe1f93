"""Picks opcodes from the decoder's tables, so that a test runs every opcode of a family."""

import re

from wavetank.isa.opcodes import opcode_names
from wavetank.isa.targets import TARGETS

_PREFERENCE = ("gfx90a", "gfx942", "gfx900", "gfx908", "gfx906", "gfx902")


def opcodes_of(target, pattern):
    """The target's opcodes whose whole name matches."""
    return sorted(filter(re.compile(pattern).fullmatch, opcode_names(TARGETS[target])))


def once_each(pattern):
    """Lists (target, names), with each matching opcode under just one target that has it."""
    seen, groups = set(), []
    for target in _PREFERENCE:
        if names := [name for name in opcodes_of(target, pattern) if name not in seen]:
            groups.append((target, names))
            seen.update(names)
    assert groups, f"no opcode matches {pattern}"
    return groups
