"""`wavetank inspect`: the device code in a file, as text or as JSON."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wavetank.binary.demangle import demangle
from wavetank.binary.fat_binary import listed, opened
from wavetank.binary.kernel import LARGEST_GROUP
from wavetank.binary.reading import printable
from wavetank.binary.resources import Resources
from wavetank.binary.survey import Selection, Survey, Surveyed
from wavetank.cli.kernel_options import compile_pattern
from wavetank.cli.text.table import format_table
from wavetank.config import load_gpu

if TYPE_CHECKING:
    from wavetank.isa.disassembler import Line

_JSON_FORMAT = 1
_HEADINGS = ("VGPRs", "AGPRs", "SGPRs", "spills", "LDS", "scratch", "group", "waves/CU")
_TEXT_HEADINGS = ("limit", "kernel")


def inspect(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A program, library, object, bundle or code object."),
    ],
    gpu: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Only this GPU's code, with occupancy on it. As for `run --gpu`."
        ),
    ] = None,
    kernel: Annotated[
        str | None,
        typer.Option(metavar="REGEX", help="Only kernels whose mangled or C++ name has a match."),
    ] = None,
    group_size: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=LARGEST_GROUP,
            help="Work-items in a group, for occupancy. Default: the launch bound, or else 256.",
        ),
    ] = None,
    disassemble: Annotated[
        bool, typer.Option("--disassemble", help="Add the code of kernels and device functions.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Show a binary's targets, kernels, registers, LDS, scratch, occupancy and code.

    \b
    Examples:
      wavetank inspect ./program
      wavetank inspect ./program --gpu mi210 --kernel gemm --disassemble
    """
    selection = Selection(
        None if gpu is None else load_gpu(gpu), compile_pattern(kernel), group_size
    )
    with opened(file) as data:
        survey = Survey(data, selection)
        if as_json:
            print(json.dumps(_document(file, survey, disassemble), default=vars))
        else:
            _print_text(survey, disassemble)


def _listings(surveyed: Surveyed) -> Iterator[tuple[str, Iterator["Line"]]]:
    """Each selected function's name and code; nothing for a target that is not simulated."""
    from wavetank.isa.disassembler import listing
    from wavetank.isa.targets import TARGETS

    if surveyed.gpu is not None:
        target = TARGETS[surveyed.gpu.target]
        for function in surveyed.functions():
            yield function.name, listing(target, function.code, function.address)


def _print_text(survey: Survey, disassemble: bool) -> None:
    print(f"targets: {listed(survey.targets)}")
    shown = False
    for surveyed in survey:
        listings = list(_listings(surveyed)) if disassemble else []
        if surveyed.kernels or listings:
            shown = True
            print(f"\n{_title(surveyed)}")
        if surveyed.kernels:
            rows = map(_row, surveyed.kernels)
            print(format_table(_HEADINGS + _TEXT_HEADINGS, rows, left=_TEXT_HEADINGS))
        for name, lines in listings:
            print(f"\n{printable(demangle(name))}:")
            print("\n".join(f"{line.address:8x}  {line.text}" for line in lines))
    if not shown:
        print("\nno kernels to show")


def _title(surveyed: Surveyed) -> str:
    packing = f", {surveyed.compression}" if surveyed.compression else ""
    gpu = surveyed.gpu
    where = f"occupancy on {gpu.name}" if gpu else "not a target that wavetank simulates"
    version = surveyed.code_object.version
    return f"{surveyed.target}, unit {surveyed.unit} (code object v{version}{packing}); {where}"


def _row(kernel: Resources) -> tuple[object, ...]:
    spills = [count for count in (kernel.vgpr_spills, kernel.sgpr_spills) if count is not None]
    occupancy = kernel.occupancy
    return (
        kernel.vgprs,
        kernel.agprs,
        kernel.sgprs,
        sum(spills) if spills else None,
        kernel.lds_bytes,
        f"{kernel.scratch_bytes}{'+' if kernel.dynamic_stack else ''}",
        kernel.group_size,
        occupancy and occupancy.waves_per_cu,
        occupancy and occupancy.limiter,
        printable(kernel.demangled_name),
    )


def _document(file: Path, survey: Survey, disassemble: bool) -> dict[str, object]:
    return {
        "format": _JSON_FORMAT,
        "file": str(file),
        "targets": [str(target) for target in survey.targets],
        "code_objects": [_described(surveyed, disassemble) for surveyed in survey],
    }


def _described(surveyed: Surveyed, disassemble: bool) -> dict[str, object]:
    described: dict[str, object] = {
        "unit": surveyed.unit,
        "target": str(surveyed.target),
        "version": surveyed.code_object.version,
        "compression": surveyed.compression,
        "gpu": surveyed.gpu and surveyed.gpu.name,
        "kernels": surveyed.kernels,
    }
    if disassemble:
        described["disassembly"] = {
            name: [{"address": it.address, "bytes": it.code.hex(), "text": it.text} for it in lines]
            for name, lines in _listings(surveyed)
        }
    return described
