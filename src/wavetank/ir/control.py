"""Functions, calls and structured control flow."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager

from wavetank.ir.function import Function, current
from wavetank.ir.memory import Variable, stack, store
from wavetank.ir.operations import effect, trailing_zeros
from wavetank.ir.types import Type, pointer, u32, u64
from wavetank.ir.values import Value, constant, emit, value_of

_MXCSR_DEFAULT, _MXCSR_ROUNDING_SHIFT = 0x1F80, 13
_WEIGHTS = {
    None: "",
    True: ', !prof !{!"branch_weights", i32 100, i32 1}',
    False: ', !prof !{!"branch_weights", i32 1, i32 100}',
}

#: Calling conventions: C's; one for functions that jump to each other and save no registers; and
#: one in which the callee saves all that it uses, so that a rare call costs its caller nothing.
C, THREADED, CAREFUL = "ccc", "preserve_nonecc", "preserve_allcc"


def build(
    body: Callable[..., None], result: Type, parameters: Sequence[Type], convention: str = C
) -> str:
    """The module for one function. `body` takes the parameters and ends in `give` or a jump."""
    function = Function(result.llvm(), [type.llvm() for type in parameters], convention)
    _fill(function, body, parameters)
    return function.text()


def call_subroutine(
    key: Hashable, body: Callable[..., None], result: Type, *arguments: Value
) -> Value:
    """Call a function that the module has once for each `key`."""
    caller, types = current(), [argument.type for argument in arguments]
    if key not in caller.subroutines:
        parameters = [type.llvm() for type in types]
        caller.subroutines[key] = Function(result.llvm(), parameters, CAREFUL, caller)
        _fill(caller.subroutines[key], body, types)
    function = Value(pointer, 0, caller.subroutines[key].name)
    return call(function, result, *arguments, convention=CAREFUL)


def call_imported(name: str, result: Type, *arguments: Value) -> Value:
    """Call a careful function of another module, which the loader is to be given."""
    types = ", ".join(argument.llvm for argument in arguments)
    current().declare(f'{CAREFUL} {result.llvm()} @"{name}"({types})')
    return call(Value(pointer, 0, f'@"{name}"'), result, *arguments, convention=CAREFUL)


def _fill(function: Function, body: Callable[..., None], parameters: Sequence[Type]) -> None:
    with function.opened():
        body(*(Value(type, 0, f"%p{index}") for index, type in enumerate(parameters)))


def give(value: Value) -> None:
    """Return from the function."""
    current().terminate(f"ret {value}")


def call(function: Value, result: Type, *arguments: Value, convention: str = C) -> Value:
    listed = ", ".join(map(str, arguments))
    return emit(result, 0, f"call {convention} {result.llvm()} {function.name}({listed})")


def tail_call(function: Value, result: Type, *arguments: Value) -> None:
    """Jump from a threaded function to another that has the same signature."""
    listed = ", ".join(map(str, arguments))
    give(emit(result, 0, f"musttail call {THREADED} {result.llvm()} {function.name}({listed})"))


def _branch(
    condition: Value, if_true: str, if_false: str, following: str, likely: bool | None = None
) -> None:
    targets = f"label %{if_true}, label %{if_false}"
    current().terminate(f"br {condition}, {targets}{_WEIGHTS[likely]}", following)


@contextmanager
def when(condition: Value, *, likely: bool | None = None) -> Iterator[None]:
    """Run the body if a scalar condition holds."""
    function = current()
    body, end = function.label(), function.label()
    _branch(condition, body, end, body, likely)
    with function.nested():
        yield
    function.terminate(f"br label %{end}", end)


class Block:
    """A stretch of code that can be left early, or begun again."""

    def __init__(self) -> None:
        self.start, self.end = current().label(), current().label()

    def leave(self) -> None:
        current().terminate(f"br label %{self.end}")

    def leave_if(self, condition: Value) -> None:
        following = current().label()
        _branch(condition, self.end, following, following)

    def repeat(self) -> None:
        current().terminate(f"br label %{self.start}")


@contextmanager
def block() -> Iterator[Block]:
    labels = Block()
    current().terminate(f"br label %{labels.start}", labels.start)
    with current().nested():
        yield labels
    current().terminate(f"br label %{labels.end}", labels.end)


@contextmanager
def loop() -> Iterator[Block]:
    """Repeat the body until it leaves."""
    with block() as body:
        yield body
        body.repeat()


@contextmanager
def counting(stop: int | Value, step: int = 1, start: int | Value = 0) -> Iterator[Value]:
    """Run the body for start, start + step and so on below `stop`. It runs at least once."""
    if isinstance(stop, int) and isinstance(start, int) and start + step >= stop:
        yield constant(start, u64)
        return
    limit = value_of(stop, u64)
    counter = Variable(value_of(start, limit.type))
    with loop() as body:
        index = counter.get()
        yield index
        counter.set(following := index + step)
        body.leave_if(following >= limit)


@contextmanager
def each_set_bit(bits: Value) -> Iterator[Value]:
    """Run the body with the index of each set bit, from the lowest up."""
    remaining = Variable(bits.to(u64))
    with loop() as body:
        left = remaining.get()
        body.leave_if(left == 0)
        remaining.set(left & left - 1)
        yield trailing_zeros(left)


@contextmanager
def host_float_mode(rounding: int = 0) -> Iterator[None]:
    """Between the body's loads and stores, keep denormals and use this rounding control of x86."""
    saved, changed = stack(4), stack(4)
    effect("x86.sse.stmxcsr", saved)
    store(changed, constant(_MXCSR_DEFAULT | rounding << _MXCSR_ROUNDING_SHIFT, u32))
    effect("x86.sse.ldmxcsr", changed)
    current().rounds_to_nearest = not rounding
    yield
    current().rounds_to_nearest = True
    effect("x86.sse.ldmxcsr", saved)
