"""The text of the function that is being built, and of its module."""

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

#: The name of the first function in every module, which the others only serve.
ENTRY = "entry"

#: Lines of text, and the sections that have been set aside among them.
Section = list["str | Section"]

#: Of every function, and of assembly that only computes.
_ATTRIBUTES = (
    'attributes #0 = { nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512" }',
    "attributes #1 = { nounwind willreturn memory(none) }",
)

_current: ContextVar["Function"] = ContextVar("function")


class Function:
    """Instructions go to the function that is open, so expressions need not name it."""

    def __init__(
        self, result: str, parameters: list[str], convention: str, caller: "Function | None" = None
    ) -> None:
        listed = ", ".join(f"{type} %p{index}" for index, type in enumerate(parameters))
        #: The module's other functions, by whatever tells them apart.
        self.subroutines: dict[Hashable, Function] = caller.subroutines if caller else {}
        self._declarations: dict[str, None] = caller._declarations if caller else {}
        self.name = f"@subroutine{len(self.subroutines)}" if caller else f"@{ENTRY}"
        linkage = "internal " if caller else ""
        self._head = f"define {linkage}{convention} {result} {self.name}({listed}) #0 {{"
        self._prologue: Section = []
        self._body: Section = []
        self._lines = self._body
        self._names = 0
        #: LLVM assumes it, so where it is false a narrowing is hidden from the optimiser.
        self.rounds_to_nearest = True
        #: See `ir.pinning`.
        self.pins_operands = False
        #: How many conditions and loops the next instruction is within.
        self.nesting = 0

    @contextmanager
    def opened(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def prologue(self) -> AbstractContextManager[None]:
        """Emit straight-line code that runs before all the rest."""
        return self.within(self._prologue)

    def set_aside(self) -> Section:
        """A place here for code that is emitted later."""
        section: Section = []
        self._lines.append(section)
        return section

    @contextmanager
    def within(self, section: Section) -> Iterator[None]:
        lines, self._lines = self._lines, section
        try:
            yield
        finally:
            self._lines = lines

    @contextmanager
    def nested(self) -> Iterator[None]:
        self.nesting += 1
        yield
        self.nesting -= 1

    @property
    def names(self) -> int:
        """How many names have been given out. A value's has the count after it was made."""
        return self._names

    def emit(self, line: "str | Section") -> None:
        self._lines.append(line)

    def assign(self, expression: str) -> str:
        """Emit an instruction with a result, and return the result's name."""
        self._names += 1
        name = f"%v{self._names}"
        self._lines.append(f"{name} = {expression}")
        return name

    def declare(self, declaration: str) -> None:
        self._declarations[f"declare {declaration}"] = None

    def label(self) -> str:
        self._names += 1
        return f"b{self._names}"

    def terminate(self, line: str, following: str | None = None) -> None:
        """End the current basic block and begin the next, which is dead if it has no label."""
        self._lines.append(f"{line}\n{following or self.label()}:")

    def text(self) -> str:
        bodies = (line for it in (self, *self.subroutines.values()) for line in it._definition())
        return "\n".join([*self._declarations, *bodies, *_ATTRIBUTES])

    def _definition(self) -> list[str]:
        return [self._head, *_flat(self._prologue), *_flat(self._body), "unreachable", "}"]


def _flat(section: Section) -> Iterator[str]:
    for entry in section:
        if isinstance(entry, str):
            yield entry
        else:
            yield from _flat(entry)


def current() -> Function:
    return _current.get()
