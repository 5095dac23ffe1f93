"""What an atomic leaves in memory, by the pseudocode and float rules of AMD's CDNA guides."""

import re
from dataclasses import dataclass

from tests.support.exact_floats import FLOAT_FORMATS, FloatFormat
from tests.support.wave import field, ones, signed


def _conditional_exchange(old, data):
    """Each dword whose top bit is set replaces its half of memory, without that bit."""
    halves = (
        field(data, low, 31) if field(data, low + 31, 1) else field(old, low, 32) for low in (0, 32)
    )
    return sum(half << low for half, low in zip(halves, (0, 32), strict=True))


_INTEGER_RULES = {
    "swap": lambda old, data: data,
    "add": lambda old, data: old + data,
    "sub": lambda old, data: old - data,
    "rsub": lambda old, data: data - old,
    "inc": lambda old, data: 0 if old >= data else old + 1,
    "dec": lambda old, data: data if old == 0 or old > data else old - 1,
    "umin": min,
    "umax": max,
    "and": lambda old, data: old & data,
    "or": lambda old, data: old | data,
    "xor": lambda old, data: old ^ data,
    "condxchg32": _conditional_exchange,
    "mskor": lambda old, mask, bits: old & ~mask | bits,
    "wrap": lambda old, limit, step: old - limit if old >= limit else old + step,
    "cmpst": lambda old, expected, new: new if old == expected else old,
    "cmpswap": lambda old, new, expected: new if old == expected else old,
}
_SIGNED_RULES = {"smin": min, "smax": max}
_DS_SPELLINGS = {"wrxchg": "swap", "write": "swap"}

_DS_NAME = re.compile(r"ds_(?:pk_)?([a-z]+(?:32)?)(?:_rtn|_src2)?_([a-z]+)(16|32|64)")
_MEMORY_NAME = re.compile(r"\w+_atomic_(?:pk_)?([a-z]+)(?:_(x2|b?f\d+))?")


@dataclass(frozen=True)
class Atomic:
    """An operation on `size` bytes. A packed one has two numbers of its format in them."""

    operation: str
    size: int
    number_format: FloatFormat | None
    in_lds: bool

    @classmethod
    def named(cls, name):
        if match := _DS_NAME.fullmatch(name):
            operation, kind, bits = match.groups()
            if operation in ("min", "max") and kind != "f":
                operation = {"i": "s", "u": "u"}[kind] + operation
            operation = _DS_SPELLINGS.get(operation, operation)
            return cls(operation, max(int(bits) // 8, 4), FLOAT_FORMATS.get(kind + bits), True)
        operation, suffix = _MEMORY_NAME.fullmatch(name).groups()
        return cls(operation, 8 if suffix in ("x2", "f64") else 4, FLOAT_FORMATS.get(suffix), False)

    @property
    def operand_count(self):
        return 2 if self.operation in ("mskor", "wrap", "cmpst", "cmpswap") else 1

    def split(self, data):
        """The operands that one run of registers holds."""
        bits = 8 * self.size
        return [field(data, index * bits, bits) for index in range(self.operand_count)]

    def apply(self, wave, cell, operands):
        """Changes the cell, and returns what it held."""
        old = cell.read(self.size)
        cell.write(self.size, self._result(wave, old, operands))
        return old

    def _result(self, wave, old, operands):
        bits = 8 * self.size
        if self.operation in _SIGNED_RULES:
            return _SIGNED_RULES[self.operation](signed(old, bits), signed(operands[0], bits))
        if self.number_format is None:
            return _INTEGER_RULES[self.operation](old, *operands)
        width = self.number_format.bits
        return sum(
            self._float_result(wave, *(word >> low & ones(width) for word in (old, *operands)))
            << low
            for low in range(0, bits, width)
        )

    def _float_result(self, wave, old, data, new=None):
        number = self.number_format
        mode = self._denormal_mode(wave)
        read = (lambda word: word) if mode & 1 else number.flush
        if self.operation == "add":
            total = number.add(read(old), read(data))
            return total if mode & 2 else number.flush(total)
        if self.operation == "cmpst":
            both_zero = (read(old) | read(data)) & ~number.sign == 0
            equal = not number.is_nan(old) and (read(old) == read(data) or both_zero)
            return read(new if equal else old)
        if number.is_signalling(old) or number.is_signalling(data):
            return number.quiet_nan
        numbers = [word for word in (old, data) if not number.is_nan(word)] or [old]
        # Flushing would only turn some of these comparisons into ties, and not change the result.
        return {"min": min, "max": max}[self.operation](numbers, key=number.rank)

    def _denormal_mode(self, wave):
        """Bit 0 keeps denormal inputs and bit 1 denormal results."""
        bits = self.number_format.bits
        if self.in_lds:
            return 3 if (self.operation, bits) == ("add", 64) else wave.denormal_mode
        # The guides say that all targets flush. LLVM counts on gfx942 not to.
        return 0 if bits == 32 and wave.target != "gfx942" else 3
