"""Loads, stores and atomics of the host, and views of ctypes structures."""

import ctypes
from collections.abc import Callable
from typing import Any

from wavetank.ir.function import current
from wavetank.ir.operations import effect, intrinsic
from wavetank.ir.types import Kind, Type, boolean, pointer, u32, u64
from wavetank.ir.values import Operand, Value, constant, emit, value_of


def load(address: Value, type: Type, lanes: int = 0) -> Value:
    return emit(type, lanes, f"load {type.llvm(lanes)}, {address}, align 1")


def store(address: Value, value: Value) -> None:
    current().emit(f"store {value}, {address}, align 1")


def _masked_name(operation: str, value: Value, address: Value) -> str:
    return f"masked.{operation}.{value.type.suffix(value.lanes)}.{pointer.suffix(address.lanes)}"


def gather(addresses: Value, type: Type, mask: Value | None = None) -> Value:
    """Load each lane from its own address. Lanes outside the mask give 0."""
    mask = constant(1, boolean).broadcast(addresses.lanes) if mask is None else mask
    zero = constant(0, type).broadcast(mask.lanes)
    name = _masked_name("gather", zero, addresses)
    return intrinsic(name, type, mask.lanes, addresses, mask, zero)


def masked_store(address: Value, value: Value, mask: Value) -> None:
    """Store the lanes within the mask, and touch no other byte."""
    effect(_masked_name("store", value, address), value, address, mask)


def load_atomic(address: Value, type: Type) -> Value:
    return emit(type, 0, f"load atomic {type.llvm()}, {address} acquire, align {type.size}")


def store_atomic(address: Value, value: Value) -> None:
    current().emit(f"store atomic {value}, {address} release, align {value.type.size}")


def fetch_and_add(address: Value, value: Value) -> Value:
    return emit(value.type, 0, f"atomicrmw add {address}, {value} seq_cst")


def compare_exchange(address: Value, expected: Value, desired: Value) -> Value:
    """Return what the memory held."""
    pair = current().assign(f"cmpxchg {address}, {expected}, {desired} seq_cst seq_cst")
    return emit(expected.type, 0, f"extractvalue {{{expected.llvm}, i1}} {pair}, 0")


def prefetch(address: Value) -> None:
    """Ask for a line of data, to read it. The address need not be valid."""
    effect("prefetch.p0", address, *(constant(hint, u32) for hint in (0, 3, 1)))


def fence() -> None:
    current().emit("fence seq_cst")


def stack(size: int) -> Value:
    """Bytes in the function's own frame."""
    with current().prologue():
        return emit(pointer, 0, f"alloca [{size} x i8], align {min(size & -size, 64)}")


def spilled(vector: Value) -> Callable[[int | Value], Value]:
    """A way to single lanes, through memory. That is quickest where most of them are wanted."""
    memory, type = stack(vector.lanes * vector.type.size), vector.type
    store(memory, vector)
    # The optimiser would otherwise take the lanes out of the vector after all.
    current().emit(f'call void asm sideeffect "", "r,~{{memory}}"({memory})')
    return lambda lane: load(memory + value_of(lane, u64).to(u64) * type.size, type)


class Variable:
    """A value that control flow can change. LLVM keeps it in registers."""

    def __init__(self, initial: Value) -> None:
        self._type, self._lanes = initial.type, initial.lanes
        with current().prologue():
            self._address = emit(pointer, 0, f"alloca {initial.llvm}")
        self.set(initial)

    def get(self) -> Value:
        return load(self._address, self._type, self._lanes)

    def set(self, value: Operand) -> None:
        value = value_of(value, self._type).broadcast(self._lanes)
        if value.type != self._type:
            raise TypeError(f"a variable of {self._type!r} cannot hold {value.type!r}")
        store(self._address, value)


def type_of(field_type: Any) -> Type:
    """The type that matches a ctypes integer or pointer."""
    if field_type is ctypes.c_void_p:
        return pointer
    kind = Kind.SIGNED if field_type(-1).value < 0 else Kind.UNSIGNED
    return Type(kind, 8 * ctypes.sizeof(field_type))


class View:
    """A ctypes structure at a run-time address. Its attributes load and store the fields."""

    address: Value
    _layout: Any
    _types: dict[str, Any]

    def __init__(self, layout: type[ctypes.Structure], address: Value) -> None:
        types = {field[0]: field[1] for field in layout._fields_}
        vars(self).update(address=address, _layout=layout, _types=types)

    def __getattr__(self, name: str) -> Value:
        return load(self.address_of(name), type_of(self._types[name]))

    def __setattr__(self, name: str, value: Operand) -> None:
        type = type_of(self._types[name])
        store(self.address_of(name), value_of(value, type).to(type))

    def address_of(self, name: str, index: int | Value | None = None) -> Value:
        """The address of a field, or of one element if it is an array."""
        address = self.address + int(getattr(self._layout, name).offset)
        if index is None:
            return address
        return address + index * ctypes.sizeof(self._types[name]._type_)

    def element(self, name: str, index: int | Value) -> Value:
        return load(self.address_of(name, index), type_of(self._types[name]._type_))

    def set_element(self, name: str, index: int | Value, value: Operand) -> None:
        type = type_of(self._types[name]._type_)
        store(self.address_of(name, index), value_of(value, type).to(type))

    def part(self, name: str, index: int | Value | None = None) -> "View":
        """A structure within this one, or one of an array of them."""
        layout = self._types[name] if index is None else self._types[name]._type_
        return View(layout, self.address_of(name, index))
