"""Fills in the manual's reference tables. Run it as `python -m tools.generate_tables`."""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import groupby, starmap
from pathlib import Path
from typing import Any

import typer

from wavetank.cli.app import app
from wavetank.cli.gem5 import scripts
from wavetank.cli.gem5.option import Option
from wavetank.config.kinds import Choice, Count, Kind, Policy, Size, Switch, format_size
from wavetank.config.parameters import PARAMETERS
from wavetank.results.timing_columns import COLUMNS
from wavetank.results.trace.counters import COUNTERS

PAGES = [
    Path(__file__).parents[1] / "docs" / f"{name}.md"
    for name in ("gpus", "results", "traces", "gem5", "commands")
]

_REGION = re.compile(
    r"(<!-- ([\w ]+): made by `python -m tools.generate_tables` -->\n).*?(<!-- end -->)", re.DOTALL
)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (headings, ["---"] * len(headings), *rows)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def _values(kind: Kind) -> str:
    match kind:
        case Count():
            return f"{kind.write(kind.least)} to {kind.write(kind.most)} {kind.unit}".strip()
        case Size():
            span = f"{format_size(kind.least)} to {format_size(kind.most)}"
            return span + ", a power of two" * kind.power_of_two
        case Policy():
            return f"{_code(kind.words)}, or a `.py` file"
        case Choice():
            return _code(kind.words)
        case Switch():
            return _code(["true", "false"])
    return "text"


def _parameters() -> str:
    rows = ((f"`{it.key}`", it.description, _values(it.kind)) for it in PARAMETERS.values())
    return _table(("key", "meaning", "values"), rows)


def _columns() -> str:
    return _table(("column", "meaning"), ((f"`{it.name}`", it.meaning) for it in COLUMNS))


def _trace_counters() -> str:
    return _table(("counter", "meaning"), ((f"`{it.name}`", it.meaning) for it in COUNTERS))


def _spelling(option: Option) -> str:
    name = f"{option.name}={option.default}" if option.default else option.name
    return f"{option.short}/{name}" if option.short else name


def _options(options: Sequence[Option]) -> str:
    alike = groupby(options, lambda option: str(option.treatment))
    rows = ((_code(map(_spelling, members)), treatment) for treatment, members in alike)
    return _table(("option, with its default", "here"), rows)


def _command(name: str, command: Any) -> str:
    context = typer.Context(command)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = [
        [" ".join(cell.split()).replace("|", "\\|").replace("<=", "&lt;=") for cell in cells]
        for spelling, meaning in records
        for cells in [(f"`{spelling}`", meaning)]
    ]
    summary = " ".join(command.help.partition("\n\n")[0].split())
    table = "\n" + _table(("argument or option", "meaning"), rows) if rows else ""
    return f"## `{name}`\n\n{summary}\n{table}"


def _commands() -> str:
    group: Any = typer.main.get_command(app)
    named = {f"wavetank {name}": command for name, command in group.commands.items()}
    return "\n".join(starmap(_command, {"wavetank": group, **named}.items()))


_TABLES: dict[str, Callable[[], str]] = {
    "commands": _commands,
    "parameters": _parameters,
    "timing columns": _columns,
    "trace counters": _trace_counters,
    "simulator options": lambda: _options(scripts.SIMULATOR_OPTIONS),
    "syscall options": lambda: _options(scripts.SYSCALL_OPTIONS),
    "full system options": lambda: _options(scripts.FULL_SYSTEM_OPTIONS),
    "shared options": lambda: _options(scripts.SHARED_OPTIONS),
}


def filled(page: str) -> str:
    return _REGION.sub(lambda match: f"{match[1]}\n{_TABLES[match[2]]()}\n{match[3]}", page)


def main() -> None:
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")


if __name__ == "__main__":
    main()
