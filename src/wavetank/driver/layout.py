"""Declares a C structure as a class with annotated fields."""

import ctypes
from typing import Annotated, Any, TypeVar

I32 = Annotated[int, ctypes.c_int32]
U8 = Annotated[int, ctypes.c_uint8]
U16 = Annotated[int, ctypes.c_uint16]
U32 = Annotated[int, ctypes.c_uint32]
U64 = Annotated[int, ctypes.c_uint64]

S = TypeVar("S", bound=ctypes.Structure)


def layout(structure: type[S]) -> type[S]:
    """Give a structure one field for each `name: Annotated[python_type, c_type]`, in order.

    A number after the C type is the width of a bit field, as in `Annotated[U32, 14]`.
    """
    declared = structure.__annotations__.items()
    fields: list[Any] = [(name, *annotation.__metadata__) for name, annotation in declared]
    structure._fields_ = fields
    return structure
