"""Declares a C structure as a class with annotated fields."""

import ctypes
from typing import Annotated, TypeVar

I32 = Annotated[int, ctypes.c_int32]
U32 = Annotated[int, ctypes.c_uint32]
U64 = Annotated[int, ctypes.c_uint64]

S = TypeVar("S", bound=ctypes.Structure)


def layout(structure: type[S]) -> type[S]:
    """Give a structure one field for each `name: Annotated[python_type, c_type]`, in order."""
    structure._fields_ = [
        (name, annotation.__metadata__[0]) for name, annotation in structure.__annotations__.items()
    ]
    return structure
