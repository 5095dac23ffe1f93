"""Compiles random programs, and compares their results on the GPU with those on the host."""

from collections.abc import Iterator, Sequence

from tests.random_programs.generator import source_text
from tests.support import hip

LEVELS = ("-O0", "-O3")

_FLAGS = ("-ffp-contract=off", "--hipcc-func-supp", "-w")
# The host's side traps on undefined behaviour, which would make a difference meaningless.
_SANITISER = ("-Xarch_host", "-fsanitize=undefined", "-Xarch_host", "-fsanitize-trap=undefined")


def differences(seeds: Sequence[int], level: str, targets: Sequence[str]) -> Iterator[str]:
    """Describe each of the seeds' programs that does not give the host's result on a target."""
    source = hip.source_file("random.hip", source_text(seeds))
    program = hip.compile_hip(source, targets=targets, flags=_flags(level))
    for target in targets:
        result = hip.run(program, gpu=target, status=None)
        lines = result.stdout.splitlines()
        place = f"{source} at {level} on {target}"
        for seed, line in zip(seeds, lines, strict=False):
            if line != f"seed {seed} agrees":
                yield f"{place}: {line}"
        if result.returncode != 0 or len(lines) != len(seeds):
            yield f"{place}: status {result.returncode} after {len(lines)} seeds\n{result.stderr}"


def _flags(level: str) -> list[str]:
    flags = [level, *_FLAGS]
    if level == "-O0":
        flags += _SANITISER
        # This version's fast register allocator reloads VGPRs before it has restored EXEC.
        if "clang version 17." in hip.version("hipcc"):
            flags += ["-mllvm", "-optimize-regalloc"]
    return flags
