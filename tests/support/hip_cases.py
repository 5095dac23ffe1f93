"""Runs the HIP programs under tests/hip/programs, each of which is a list of named cases."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.support import hip

PROGRAMS = hip.REPOSITORY / "tests" / "hip" / "programs"


def compile_program(name: str) -> Path:
    # Without this flag, hipcc inlines every device function that it can.
    return hip.compile_hip(PROGRAMS / f"{name}.hip", flags=["--hipcc-func-supp"])


def paging_program() -> Path:
    return hip.compile_hip(PROGRAMS / "paging.hip", targets=["gfx90a", "gfx906", "gfx902"])


def pass_all_cases(
    name: str,
    gpu: str,
    environment: Mapping[str, str] | None = None,
    options: Sequence[hip.Argument] = (),
    without: str = "",
    program: Path | None = None,
) -> list[str]:
    """Require every case in a program's source to pass, and return the other lines it printed.

    The cases share one process, since starting ROCm costs more than most of them do. `program` is
    the source as built in some other way.
    """
    declared = re.findall(r"^CASE\((\w+)\)", (PROGRAMS / f"{name}.hip").read_text(), re.MULTILINE)
    declared = [case for case in declared if case != without]
    program = program or compile_program(name)
    result = hip.run(program, *declared, gpu=gpu, options=options, environment=environment)
    lines = result.stdout.splitlines()
    verdicts = [line for line in lines if line.startswith(("PASSED ", "FAILED "))]
    assert verdicts == [f"PASSED {case}" for case in declared], verdicts
    return [line for line in lines if line not in verdicts]
