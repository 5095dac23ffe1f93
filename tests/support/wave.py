"""A wave's state in plain bytes, for references to work on, and instructions as they read them."""

import copy
import re
from dataclasses import dataclass

import numpy as np

LANES = 64
ALL_LANES = (1 << LANES) - 1

#: s0 to s47, and then the named registers below.
SCALAR_COUNT = 56
_NAMED_SCALARS = {"vcc": (48, 2), "exec": (50, 2), "m0": (52, 1), "scc": (53, 1)}
_REGISTERS = re.compile(r"([sva])(?:(\d+)|\[(\d+):(\d+)\])")


def ones(bits):
    return (1 << bits) - 1


def signed(value, bits):
    value &= ones(bits)
    return value - (1 << bits) if value >> (bits - 1) else value


def field(value, low, bits):
    return value >> low & ones(bits)


def registers(file, first, count=1):
    """Spells a run of registers, such as v[4:7]."""
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"


def _modifier_value(text):
    if text.startswith("["):
        return sum(int(bit) << place for place, bit in enumerate(text[1:-1].split(",")))
    return int(text or "1", 0)


@dataclass(frozen=True)
class Statement:
    """One line of assembly, taken apart. A modifier without a value, such as glc, has value 1."""

    name: str
    operands: tuple[str, ...]
    modifiers: dict[str, int]

    @classmethod
    def parse(cls, text):
        name, _, rest = text.partition(" ")
        *operands, last = rest.split(", ")
        words = last.split()
        pairs = (word.partition(":") for word in words[1:])
        modifiers = {key: _modifier_value(value) for key, _, value in pairs}
        return cls(name, (*operands, *words[:1]), modifiers)

    def __getitem__(self, modifier):
        return self.modifiers.get(modifier, 0)


class Memory:
    """Little-endian bytes that start at `base`. An access outside them is a mistake in the test."""

    def __init__(self, data, base=0):
        self.data = bytearray(data)
        self.base = base

    def holds(self, address, size):
        return self.base <= address <= self.base + len(self.data) - size

    def read(self, address, size):
        return int.from_bytes(self.data[self._span(address, size)], "little")

    def write(self, address, size, value):
        self.data[self._span(address, size)] = (value & ones(8 * size)).to_bytes(size, "little")

    def view(self, dtype=np.uint32):
        return np.frombuffer(self.data, dtype)

    def _span(self, address, size):
        assert self.holds(address, size), f"the test strays to {address:#x}"
        return slice(address - self.base, address - self.base + size)


@dataclass
class Wave:
    """Registers and memories. `vectors` and `scratch` hold all of lane 0, then lane 1, and so on.

    A lane has as many accumulation registers as vector registers, and they come second.
    """

    target: str
    denormal_mode: int
    scalars: Memory
    vectors: Memory
    lds: Memory
    scratch: Memory
    memory: Memory

    def memories(self):
        return {name: part for name, part in vars(self).items() if isinstance(part, Memory)}

    def copy(self):
        parts = {name: Memory(part.data, part.base) for name, part in self.memories().items()}
        twin = copy.copy(self)
        vars(twin).update(parts)
        return twin

    def active_lanes(self):
        mask = self.get("exec")
        return [lane for lane in range(LANES) if mask >> lane & 1]

    def get(self, operand, lane=0):
        """The value of a constant, or of a run of registers as one integer."""
        if operand[0] in "-0123456789":
            return int(operand, 0)
        part, address, size = self._find(operand, lane)
        return part.read(address, size)

    def set(self, operand, value, lane=0):
        part, address, size = self._find(operand, lane)
        part.write(address, size, value)

    def set_lanes(self, operand, values):
        for lane, value in zip(range(LANES), values, strict=True):
            self.set(operand, int(value), lane)

    def rows(self, operand):
        """A view of vector or accumulation registers as [lane, register]."""
        _, address, size = self._find(operand, 0)
        return self.vectors.view().reshape(LANES, -1)[:, address // 4 : (address + size) // 4]

    def _find(self, operand, lane):
        if operand in _NAMED_SCALARS:
            first, count = _NAMED_SCALARS[operand]
            return self.scalars, 4 * first, 4 * count
        file, only, first, last = _REGISTERS.fullmatch(operand).groups()
        first, last = int(only or first), int(only or last)
        size = 4 * (last - first + 1)
        if file == "s":
            return self.scalars, 4 * first, size
        lane_size = len(self.vectors.data) // LANES
        return self.vectors, lane * lane_size + (file == "a") * lane_size // 2 + 4 * first, size
