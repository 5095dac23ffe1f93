"""The table from an opcode's name to its semantics."""

from collections.abc import Callable, Hashable
from typing import NamedTuple, TypeVar

from wavetank.arithmetic import sign_extend
from wavetank.ir.types import Type
from wavetank.isa.machine import Wave
from wavetank.isa.operands import Binder, Operand
from wavetank.isa.stops import UnsupportedInstruction

Emit = TypeVar("Emit", bound=Callable[..., None])

#: Makes one argument of an opcode's function from an instruction: an operand, or anything
#: hashable that the compiled code is to be specialised for.
Argument = Callable[[Binder], Hashable]


class Form(NamedTuple):
    """All that decides an instruction's compiled code. Many instructions have the same form."""

    function: Callable[..., None]
    arguments: tuple[Hashable, ...] = ()

    def emit(self, wave: Wave) -> None:
        self.function(wave, *self.arguments)


BINDERS: dict[str, Callable[[Binder], Form]] = {}


def register(names: str, bind: Callable[[Binder], Form]) -> None:
    """Give one or more opcodes, separated by spaces, their meaning."""
    for name in names.split():
        if name in BINDERS:
            raise ValueError(f"{name} is defined twice")
        BINDERS[name] = bind


def define(names: str, function: Callable[..., None], *arguments: Argument) -> None:
    """Make opcodes call `function(wave, ...)` with these arguments."""
    register(names, lambda binder: Form(function, tuple(make(binder) for make in arguments)))


def opcode(*arguments: Argument, also: str = "") -> Callable[[Emit], Emit]:
    """Define the opcode that the decorated function is named for, and `also` others."""

    def decorate(function: Emit) -> Emit:
        define(f"{function.__name__} {also}", function, *arguments)
        return function

    return decorate


def refuse(names: str, reason: str) -> None:
    """Make opcodes stop the run."""

    def bind(binder: Binder) -> Form:
        raise UnsupportedInstruction(reason)

    register(names, bind)


def nothing(wave: Wave) -> None:
    """An instruction with no effect on values."""


def given(value: Hashable) -> Argument:
    return lambda binder: value


def static(field: str) -> Callable[[Binder], int]:
    return lambda binder: binder.fields[field]


def scalar(field: str) -> Callable[[Binder], Operand]:
    return lambda binder: binder.scalar(binder.fields[field])


def vector(field: str) -> Callable[[Binder], Operand]:
    return lambda binder: binder.vector(binder.fields[field])


def source(field: str, type: Type) -> Callable[[Binder], Operand]:
    return lambda binder: binder.source(binder.fields[field], type)


def immediate(field: str) -> Callable[[Binder], Operand]:
    return lambda binder: binder.immediate(binder.fields[field])


def signed_immediate(binder: Binder) -> Operand:
    return binder.immediate(sign_extend(binder.fields["simm16"], 16))
