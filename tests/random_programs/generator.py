"""Writes a random HIP program for each seed: functions with branches, loops, arrays and calls.

A program folds the values that it computes into a digest, one for each work-item. It always ends,
since its loops are counted and a function calls only those before it.
"""

import random
import textwrap
from collections.abc import Sequence
from pathlib import Path

from tests.random_programs.expressions import ARRAY_SIZE, Expressions, random_type, table_entry

_VARIABLE_COUNT = 10
_DEEPEST_NESTING = 3


def source_text(seeds: Sequence[int]) -> str:
    """One self-contained file that compares the host with the GPU for each seed's program."""
    prelude = Path(__file__).with_name("prelude.hpp").read_text()
    comparisons = [f"compare<program_{seed}>({seed});" for seed in seeds]
    return "\n\n".join([prelude, *map(_program, seeds), _braces("int main()", comparisons), ""])


def _program(seed: int) -> str:
    source = random.Random(seed)
    helpers = [f"helper_{seed}_{number}" for number in range(source.randrange(3))]
    functions = [
        _Function(source, helpers[:number]).define(f"__noinline__ u64 {name}", statements=3)
        for number, name in enumerate(helpers)
    ]
    program = _Function(source, helpers).define(f"u64 program_{seed}", statements=10)
    return "\n\n".join([*functions, program])


def _braces(head: str, lines: Sequence[str]) -> str:
    body = textwrap.indent("\n".join(lines), "    ")
    return f"{head} {{\n{body}\n}}"


class _Function:
    """Makes the statements of one function."""

    def __init__(self, source: random.Random, callees: Sequence[str]) -> None:
        self._random = source
        self._callees = callees
        types = [random_type(source) for _ in range(4)]
        self._variables = {f"v{number}": source.choice(types) for number in range(_VARIABLE_COUNT)}
        self._arrays = {f"array{number}": random_type(source) for number in range(2)}
        self._expressions = Expressions(source, self._variables, self._arrays)

    def define(self, declarator: str, statements: int) -> str:
        lines = [
            "u64 digest = 0;",
            *(self._declare_variable(name) for name in self._variables),
            *(self._declare_array(name) for name in self._arrays),
            *(self._statement(0, in_loop=False) for _ in range(statements)),
            *(f"observe(digest, {name});" for name in self._variables),
            "return digest;",
        ]
        return _braces(f"BOTH {declarator}(const Tables& tables, u32 item)", lines)

    def _declare_variable(self, name: str) -> str:
        # A variable that starts equal in all work-items is computed by the scalar unit.
        stride = self._random.choice((0, 0, 1, 3, 5, 7))
        index = f"item * {stride} + {self._random.randrange(256)}"
        return f"{self._variables[name]} {name} = {table_entry(self._variables[name], index)};"

    def _declare_array(self, name: str) -> str:
        type_name = self._arrays[name]
        entry = table_entry(type_name, "item + i")
        return (
            f"{type_name} {name}[{ARRAY_SIZE}];\n"
            f"for (u32 i = 0; i < {ARRAY_SIZE}; i++) {name}[i] = {entry};"
        )

    def _block(self, nesting: int, in_loop: bool) -> list[str]:
        return [self._statement(nesting + 1, in_loop) for _ in range(self._random.randint(1, 3))]

    def _statement(self, nesting: int, in_loop: bool) -> str:
        compound = _DEEPEST_NESTING - nesting
        weights = {
            self._assignment: 16,
            self._store: 2,
            self._call: 1 if self._callees else 0,
            lambda: self._leave(in_loop): 3 if in_loop else nesting / 3,
            lambda: self._branch(nesting, in_loop): compound * 1.5,
            lambda: self._loop(nesting): compound,
            lambda: self._switch(nesting, in_loop): compound / 3,
        }
        (form,) = self._random.choices(list(weights), list(weights.values()))
        return form()

    def _assignment(self) -> str:
        name = self._random.choice(list(self._variables))
        value = self._expressions.value(self._variables[name], self._random.randint(1, 4))
        return f"observe(digest, {name} = {value});"

    def _store(self) -> str:
        name = self._random.choice(list(self._arrays))
        value = self._expressions.value(self._arrays[name], 2)
        return f"{self._expressions.element(name)} = {value};"

    def _call(self) -> str:
        callee = self._random.choice(self._callees)
        return f"observe(digest, {callee}(tables, {self._expressions.value('u32', 1)}));"

    def _leave(self, in_loop: bool) -> str:
        ways = ("break", "continue") * 3 if in_loop else ()
        way = self._random.choice((*ways, "return digest"))
        return f"if ({self._expressions.condition(2)}) {way};"

    def _branch(self, nesting: int, in_loop: bool) -> str:
        text = _braces(f"if ({self._expressions.condition(2)})", self._block(nesting, in_loop))
        if self._random.random() < 0.5:
            text += _braces(" else", self._block(nesting, in_loop))
        return text

    def _loop(self, nesting: int) -> str:
        counter = f"left{nesting}"
        start = f"{self._expressions.value('u32', 1)} % 6 + 1"
        head = f"for (u32 {counter} = {start}; {counter} > 0; {counter}--)"
        return _braces(head, self._block(nesting, in_loop=True))

    def _switch(self, nesting: int, in_loop: bool) -> str:
        labels = [f"case {number}:" for number in self._random.sample(range(5), 3)]
        lines = []
        for label in (*labels, "default:"):
            ending = self._random.choice((["break;"], ["break;"], []))
            lines.append(_braces(label, [self._statement(nesting + 1, in_loop), *ending]))
        return _braces(f"switch ({self._expressions.value('u32', 1)} % 5)", lines)
