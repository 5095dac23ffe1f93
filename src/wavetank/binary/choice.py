"""Which GPU a program gets, and whether it can run there."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from wavetank.binary import rocm
from wavetank.binary.errors import BadBinary
from wavetank.binary.fat_binary import listed, units_in
from wavetank.binary.libraries import linked_libraries
from wavetank.binary.reading import map_file
from wavetank.binary.target_id import TargetId
from wavetank.config import GpuConfig, load_gpu
from wavetank.errors import WavetankError

#: The default first, then the newest, and the APU last.
_PREFERENCE = ("gfx90a", "gfx942", "gfx908", "gfx906", "gfx900", "gfx902")


@dataclass(frozen=True)
class _Program:
    """A program's device code, as the targets of each unit, and the runtime that will load it."""

    #: The files that hold `needed`, for messages.
    holder: str
    #: The program's own units or, if it has none, those of its libraries.
    needed: list[list[TargetId]]
    #: The units of libraries that it may never call.
    wanted: list[list[TargetId]]
    #: None if the program does not link the HSA runtime.
    runtime: Path | None
    known: set[str]

    def runtime_knows(self, processor: str) -> bool:
        return not self.known or processor in self.known

    def served(self, units: list[list[TargetId]], processor: str, xnack: bool) -> int:
        """How many of `units` have code that the runtime would load on this GPU."""
        return sum(any(self._loads(target, processor, xnack) for target in unit) for unit in units)

    def can_run(self, processor: str, xnack: bool) -> bool:
        has_code = not self.needed or self.served(self.needed, processor, xnack) > 0
        return has_code and self.runtime_knows(processor)

    def _loads(self, target: TargetId, processor: str, xnack: bool) -> bool:
        if target.portable:
            return True
        return target.runs_on(processor, xnack) and self.runtime_knows(target.processor)


def choose_gpu(
    program: Path,
    requested: str | None,
    settings: Mapping[str, object] | None = None,
    variables: Mapping[str, str] | None = None,
) -> GpuConfig:
    """The GPU that was asked for, or else the one that suits the program's device code best.

    `variables` are those that the program gets beside ours. Raises `WavetankError` if the program,
    or the ROCm that it links, cannot run on that GPU.
    """
    gpu = None if requested is None else load_gpu(requested, settings)
    examined = _examine(program)
    wants_xnack = {**os.environ, **(variables or {})}.get("HSA_XNACK") == "1"
    xnack = wants_xnack and (gpu is None or gpu.paging.xnack)
    processor = _overridden_target() or (gpu.target if gpu else None)
    candidates = [processor] if processor else list(_PREFERENCE)
    possible = [it for it in candidates if examined.can_run(it, xnack)]
    if not possible:
        raise WavetankError(_refusal(examined, candidates, xnack))

    def merit(processor: str) -> list[int]:
        return [examined.served(it, processor, xnack) for it in (examined.needed, examined.wanted)]

    return gpu or load_gpu(max(possible, key=merit), settings)


def lack_of_code(program: Path, processor: str) -> str | None:
    """For a program that has started already: why its own kernels cannot run, if that is so."""
    examined = _Program(str(program.resolve()), _unit_targets(program), [], None, set())
    processor = _overridden_target() or processor
    # Which XNACK mode it will ask for is not known yet.
    if any(examined.can_run(processor, xnack) for xnack in (False, True)):
        return None
    return _refusal(examined, [processor], xnack=False)


def _overridden_target() -> str | None:
    """The simulated target that HSA_OVERRIDE_GFX_VERSION makes the runtime take any GPU for."""
    version = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", os.environ.get("HSA_OVERRIDE_GFX_VERSION", ""))
    target = f"gfx{version[1]}{version[2]}{int(version[3]):x}" if version else None
    return target if target in _PREFERENCE else None


def _examine(program: Path) -> _Program:
    libraries = linked_libraries(program)
    for name, path in libraries.items():
        if path is None and name.startswith((rocm.HIP_RUNTIME, rocm.HSA_RUNTIME)):
            raise WavetankError(
                f"{program} needs ROCm's {name}, which was not found. Add its folder to "
                f"LD_LIBRARY_PATH, or install it; on Debian: {rocm.HOW_TO_INSTALL}"
            )
    found = {name: path for name, path in libraries.items() if path}
    runtime = next((found[name] for name in found if name.startswith(rocm.HSA_RUNTIME)), None)
    known = rocm.known_targets(runtime) if runtime else set()
    # A library is built for one list of targets, so the first of its many units speaks for all.
    linked = {name: it[0] for name, path in found.items() if (it := _unit_targets(path, most=1))}
    if own := _unit_targets(program):
        return _Program(str(program), own, list(linked.values()), runtime, known)
    holder = f"{program} (through {', '.join(linked)})"
    return _Program(holder, list(linked.values()), [], runtime, known)


def _unit_targets(path: Path, most: int | None = None) -> list[list[TargetId]]:
    """Nothing for a script, or for a format that only the runtime knows: it is left to decide."""
    try:
        units = islice(units_in(map_file(path)), most)
        return [[variant.target for variant in unit.variants] for unit in units]
    except BadBinary:
        return []


def _refusal(program: _Program, candidates: list[str], xnack: bool) -> str:
    targets = [target for unit in program.needed for target in unit]
    fitting = [it for it in targets if any(it.runs_on(name, xnack) for name in candidates)]
    if fitting or not targets:
        unknown = [it.processor for it in fitting if not program.runtime_knows(it.processor)]
        return (
            f"the installed ROCm ({program.runtime}) does not know {(unknown or candidates)[0]}; "
            f"it knows {', '.join(it for it in sorted(_PREFERENCE) if it in program.known)}. "
            "Use another GPU, or build it with a newer ROCm, which `wavetank setup-rocm` gets"
        )
    asked = candidates[0] if len(candidates) == 1 else "any GPU that wavetank simulates"
    return (
        f"{program.holder} has no code for {asked}; it has code for {listed(targets)}. "
        f"{_advice(program, candidates, xnack)}"
    )


def _advice(program: _Program, candidates: list[str], xnack: bool) -> str:
    rebuild = f"build it with --offload-arch={candidates[0]}"
    if any(program.can_run(processor, not xnack) for processor in candidates):
        return f"Set HSA_XNACK={int(not xnack)}, or {rebuild}"
    other = next((it for it in _PREFERENCE if program.can_run(it, xnack)), None)
    return f"Use --gpu {other}, or {rebuild}" if other else rebuild.capitalize()
