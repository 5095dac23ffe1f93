"""Takes the addresses of an access apart into what differs between lanes and what does not.

Compiled code mostly adds a pointer to a shifted index, in several instructions with carries. Seen
through, that is one test of the index for all accesses that share it, and scalar work for the rest.
The instructions themselves are then often dead.
"""

from typing import NamedTuple

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.translator.strip import Strip, invariant, is_invariant
from wavetank.engine.translator.vectors import Vectors
from wavetank.ir.halves import halves
from wavetank.ir.operations import any_lane, join
from wavetank.ir.origins import is_lanewise, literal, on_scalars, original
from wavetank.ir.types import u32, u64
from wavetank.ir.values import Value, constant, vector

#: How many instructions back a value is followed.
_DEPTH = 16
_WIDEST_SHIFT = 4
_SIGN = 1 << 31
_NOTHING = constant(0, u32).broadcast(CHUNK)


class Address(NamedTuple):
    """`base + (low + step << shift)`, of which the sum wraps at 32 bits; or `base + high:low`."""

    low: Value
    high: Value | None = None
    step: Value = constant(0, u32)
    shift: int = 0
    base: Value = constant(0, u64)

    def can_have(self, stride: int) -> bool:
        return stride % (1 << self.shift) == 0


class Run(NamedTuple):
    """Whether a chunk's active lanes are evenly spaced, and the address of its lane 0 if so."""

    holds: Value
    first: Value


def is_evenly_spaced(strip: Strip, spacing: int, low: Value, *high: Value) -> Value:
    """Whether the active lanes of `low` are that far apart from lane 0 on, and equal in `high`."""
    agrees = low - vector([lane * spacing for lane in range(CHUNK)], u32) == low[0]
    for half in high:
        agrees &= half == half[0]
    return ~any_lane(strip.active & ~agrees)


class Addresses:
    """For one stretch."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        self._scalars: dict[str, Value | None] = {}
        self._tests: dict[tuple[str, str, int], tuple[Value, ...]] = {}

    def of(self, value: Value) -> Address:
        with self._vectors.strip.before():
            address = self._narrow(value) if value.type == u32 else self._wide(value)
        return address or Address(*halves(value))

    def run(self, address: Address, stride: int, *, may_wrap: bool) -> Run:
        """Unless the index `may_wrap` within the chunk, it is the caller who rules that out."""
        spacing = stride >> address.shift
        holds, low, *high = map(self._vectors.here, self._test(address, spacing))
        low += address.step
        if spacing and may_wrap:
            holds &= low <= u32.highest - (CHUNK - 1) * spacing
        index = join(low, high[0]) if high else low.to(u64) << address.shift
        return Run(holds, address.base + index)

    def _test(self, address: Address, spacing: int) -> tuple[Value, ...]:
        """Whether the vectors have the spacing, and then their lanes 0."""
        key = address.low.name, "" if address.high is None else address.high.name, spacing
        if key not in self._tests:
            parts = [self._vectors.here(it) for it in (address.low, address.high) if it is not None]
            holds = is_evenly_spaced(self._vectors.strip, spacing, *parts)
            self._tests[key] = holds, *(part[0] for part in parts)
        return self._tests[key]

    def _scalar(self, value: Value, depth: int = _DEPTH) -> Value | None:
        """What all lanes have, if it can be computed outside the loops."""
        if not value.lanes and is_invariant(value):
            return value
        if value.origin[:1] == ("splat",):
            scalar = self._scalar(value.origin[1], depth)
        elif value.name in self._scalars:
            scalar = self._scalars[value.name]
        else:
            scalar = self._scalars[value.name] = self._redone(value, depth)
        return None if scalar is None else scalar.view(value.type)

    def _redone(self, value: Value, depth: int) -> Value | None:
        if not depth or not is_lanewise(value):
            return None
        scalars = []
        for operand in value.origin[1 : 3 if value.origin[0] == "join" else None]:
            if (scalar := self._scalar(operand, depth - 1)) is None:
                return None
            scalars.append(scalar)
        scalar = on_scalars(value, scalars)
        return (
            invariant(scalar) if (bits := literal(scalar)) is None else constant(bits, value.type)
        )

    def _narrow(self, value: Value, depth: int = _DEPTH) -> Address:
        """Of a u32, with no shift and no base."""
        value = original(value).bits
        if (scalar := self._scalar(value)) is not None:
            return Address(_NOTHING, step=scalar)
        if value.origin[:1] == ("add",) and depth:
            for varying, fixed in _both_ways(*value.origin[1:]):
                if (scalar := self._scalar(fixed)) is not None:
                    address = self._narrow(varying, depth - 1)
                    return address._replace(step=address.step + scalar.bits)
        return Address(value)

    def _extended(self, value: Value, *, signed: bool) -> Address | None:
        if value.type.bits != 32:
            return None
        address = self._narrow(value)
        if signed:
            return address._replace(step=address.step + _SIGN, base=constant(-_SIGN, u64))
        return address

    def _wide(self, value: Value, depth: int = _DEPTH) -> Address | None:
        if (scalar := self._scalar(value)) is not None:
            return Address(_NOTHING, base=scalar.bits)
        match original(value).origin if depth else ():
            case ("zext" | "sext" as opcode, narrow):
                return self._extended(narrow, signed=opcode == "sext")
            case ("join", low, high, *whole):
                found = self._wide(whole[0], depth - 1) if whole else None
                return found or self._joined(original(low), original(high), depth - 1)
            case ("add", left, right):
                for varying, fixed in _both_ways(left, right):
                    if (scalar := self._scalar(fixed)) is not None:
                        return _moved(self._wide(varying, depth - 1), scalar.bits)
            case ("shl", shifted, count):
                return _shifted(self._wide(shifted, depth - 1), literal(count))
            case ("mul", factor, other) if (size := literal(other)) and size.bit_count() == 1:
                return _shifted(self._wide(factor, depth - 1), size.bit_length() - 1)
            case ("ashr" | "lshr" as opcode, shifted, count):
                # An index in the upper half comes down, extended and scaled at once.
                parts, distance = original(shifted).origin, literal(count)
                if parts[:1] == ("join",) and literal(parts[1]) == 0 and distance is not None:
                    extended = self._extended(parts[2], signed=opcode == "ashr")
                    return _shifted(extended, 32 - distance)
        return None

    def _joined(self, low: Value, high: Value, depth: int) -> Address:
        found = None
        match high.origin:
            case _ if literal(high) == 0:
                found = self._extended(low, signed=False)
            case ("ashr", source, count) if _is_same(source, low) and literal(count) == 31:
                found = self._extended(low, signed=True)
            case ("add", partial, carry) if depth > 0 and _is_carry(carry, low):
                found = self._sum(low, original(partial), depth - 1)
        return found or Address(low.bits, high.bits)

    def _sum(self, lows: Value, highs: Value, depth: int) -> Address | None:
        """Of two sums of halves, between which there is a carry."""
        if highs.origin[:1] != ("add",):
            return None
        for low, fixed_low in _both_ways(*lows.origin[1:]):
            for high, fixed_high in _both_ways(*highs.origin[1:]):
                bottom, top = self._scalar(fixed_low), self._scalar(fixed_high)
                if bottom is not None and top is not None:
                    whole = self._vectors.whole_of(low, high)
                    found = None if whole is None else self._wide(whole, depth)
                    rest = found or self._joined(original(low), original(high), depth)
                    return _moved(rest, join(bottom, top))
        return None


def _both_ways(a: Value, b: Value) -> list[tuple[Value, Value]]:
    return [(a, b), (b, a)]


def _is_same(a: Value, b: Value) -> bool:
    return original(a).name == original(b).name


def _is_carry(value: Value, total: Value) -> bool:
    """Whether a value is 1 where a sum has wrapped, and otherwise 0."""
    match value.origin, total.origin:
        case ("zext", flag), ("add", a, b) if flag.origin[:1] == ("icmp ult",):
            again, term = flag.origin[1:]
            is_total = again.origin[:1] == ("add",) and all(map(_is_same, again.origin[1:], (a, b)))
            return is_total and _is_same(term, a)
    return False


def _moved(address: Address | None, distance: Value) -> Address | None:
    return address and address._replace(base=address.base + distance)


def _shifted(address: Address | None, count: int | None) -> Address | None:
    if address is None or address.high is not None or count is None:
        return None
    if not 0 <= count <= _WIDEST_SHIFT - address.shift:
        return None
    return address._replace(shift=address.shift + count, base=address.base << count)
