"""What the compiler says about each kernel, in a code object's MessagePack notes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import msgpack

from wavetank.binary.elf import ElfFile
from wavetank.binary.errors import BadBinary
from wavetank.binary.reading import printable

_NOTE_OWNER = b"AMDGPU"
_NOTE_TYPE = 32

_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True)
class Argument:
    """One slot of the kernel argument block."""

    name: str | None
    offset: int
    size: int
    #: `by_value`, `global_buffer`, `hidden_block_count_x` and so on.
    value_kind: str
    type_name: str | None
    address_space: str | None


class Record:
    """One map of the metadata, whose values are checked as they are read."""

    def __init__(self, content: object) -> None:
        if not isinstance(content, dict):
            raise BadBinary("damaged: the metadata has something else where a map belongs")
        self._content = content

    def optional(self, key: str, kind: type[_Value]) -> _Value | None:
        value = self._content.get(key)
        if value is None:
            return None
        if not isinstance(value, kind) or (isinstance(value, int) and value < 0):
            raise BadBinary(f"damaged: the metadata has an impossible {key}")
        return value

    def required(self, key: str, kind: type[_Value]) -> _Value:
        value = self.optional(key, kind)
        if value is None:
            raise BadBinary(f"damaged: the metadata lacks a {key}")
        return value

    def records(self, key: str) -> Iterator["Record"]:
        return map(Record, self.optional(key, list) or ())


def kernel_records(elf: ElfFile) -> dict[str, Record]:
    """Each kernel's metadata, by its descriptor's symbol. Linking leaves a note for each unit."""
    return {
        kernel.required(".symbol", str): kernel
        for note in elf.notes(_NOTE_OWNER, _NOTE_TYPE)
        for kernel in _unpack(note).records("amdhsa.kernels")
    }


def arguments_of(kernel: Record) -> tuple[Argument, ...]:
    return tuple(
        Argument(
            name=argument.optional(".name", str),
            offset=argument.required(".offset", int),
            size=argument.required(".size", int),
            value_kind=printable(argument.required(".value_kind", str)),
            type_name=argument.optional(".type_name", str),
            address_space=argument.optional(".address_space", str),
        )
        for argument in kernel.records(".args")
    )


def _unpack(note: memoryview) -> Record:
    try:
        # Vendors add maps of their own, and Tensile's have numbers among their keys.
        return Record(msgpack.unpackb(note, strict_map_key=False))
    except (ValueError, TypeError):
        raise BadBinary("damaged: the metadata is not MessagePack") from None
