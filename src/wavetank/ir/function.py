"""The text of the one function that is being built."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: The name of the function in every module.
ENTRY = "entry"

_current: ContextVar["Function"] = ContextVar("function")


class Function:
    """Instructions go to the function that is open, so expressions need not name it."""

    def __init__(self, result: str, parameters: list[str], convention: str) -> None:
        listed = ", ".join(f"{type} %p{index}" for index, type in enumerate(parameters))
        self._head = f"define {convention} {result} @{ENTRY}({listed}) #0 {{"
        self._declarations: dict[str, None] = {}
        self._prologue: list[str] = []
        self._body: list[str] = []
        self._lines = self._body
        self._names = 0
        #: LLVM assumes it, so where it is false a narrowing is hidden from the optimiser.
        self.rounds_to_nearest = True

    def __len__(self) -> int:
        return len(self._body)

    @contextmanager
    def opened(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    @contextmanager
    def prologue(self) -> Iterator[None]:
        """Emit straight-line code that runs before all the rest."""
        lines, self._lines = self._lines, self._prologue
        try:
            yield
        finally:
            self._lines = lines

    def emit(self, line: str) -> None:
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
        attributes = 'nounwind "prefer-vector-width"="512" "min-legal-vector-width"="512"'
        lines = [*self._declarations, self._head, *self._prologue, *self._body]
        return "\n".join([*lines, "unreachable", "}", f"attributes #0 = {{ {attributes} }}"])


def current() -> Function:
    return _current.get()
