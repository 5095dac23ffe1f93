"""Lets one function define an opcode for several types."""

from collections.abc import Iterator, Sequence

from wavetank.ir.types import Kind, Type

#: Stands for the type that ends an opcode's name.
T = Type(Kind.UNSIGNED, 0)


def type_named(suffix: str) -> Type:
    """The type for f32, i16, u64, b32 and the like."""
    return Type(Kind(suffix[0].replace("b", "u")), int(suffix[1:]))


def instances(names: str, over: str, types: Sequence[Type]) -> Iterator[tuple[str, list[Type]]]:
    """The opcodes' names with each suffix in `over`, if there are any, and the types for it."""
    if not over:
        yield names, list(types)
    for suffix in over.split():
        resolved = [type_named(suffix) if type == T else type for type in types]
        yield " ".join(f"{name}_{suffix}" for name in names.split()), resolved
