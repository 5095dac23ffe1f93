"""A walk over the code objects of a file, narrowed to one GPU or to some kernels."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from wavetank.binary.code_object import CodeObject, Function
from wavetank.binary.demangle import demangle
from wavetank.binary.fat_binary import Unit, Variant, no_code_for, units_in
from wavetank.binary.resources import Resources, preset_for, resources_of
from wavetank.binary.target_id import TargetId
from wavetank.config import GpuConfig


@dataclass(frozen=True)
class Selection:
    """What to look at. None leaves everything in."""

    gpu: GpuConfig | None = None
    names: re.Pattern[str] | None = None
    group_size: int | None = None

    def has_target(self, target: TargetId) -> bool:
        return not target.portable and (self.gpu is None or target.is_for(self.gpu.target))

    def has_name(self, name: str) -> bool:
        pattern = self.names
        return pattern is None or bool(pattern.search(name) or pattern.search(demangle(name)))


@dataclass(frozen=True)
class Surveyed:
    """One code object, with what was selected from it."""

    unit: int
    target: TargetId
    compression: str | None
    code_object: CodeObject
    #: The GPU that the occupancy is for; None if wavetank simulates none for the target.
    gpu: GpuConfig | None
    kernels: list[Resources]
    selection: Selection

    def functions(self) -> list[Function]:
        return [it for it in self.code_object.functions() if self.selection.has_name(it.name)]


class Survey:
    """Opening reads only the tables of targets. Iterating holds one unit at a time."""

    def __init__(self, data: memoryview, selection: Selection) -> None:
        self._data = data
        self._selection = selection
        targets = (variant.target for unit in units_in(data) for variant in unit.variants)
        self.targets = list(dict.fromkeys(targets))
        gpu = selection.gpu
        if not self.targets or (gpu and not any(map(selection.has_target, self.targets))):
            raise no_code_for(gpu.target if gpu else None, self.targets)
        self._gpus = {target: gpu or preset_for(target) for target in self.targets}

    def __iter__(self) -> Iterator[Surveyed]:
        for index, unit in enumerate(units_in(self._data)):
            for variant in unit.variants:
                if self._selection.has_target(variant.target):
                    yield self._surveyed(index, unit, variant)

    def _surveyed(self, index: int, unit: Unit, variant: Variant) -> Surveyed:
        selection, target = self._selection, variant.target
        code_object, gpu = variant.code_object(), self._gpus[target]
        kernels = [
            resources_of(kernel, gpu, selection.group_size)
            for kernel in code_object.kernels.values()
            if selection.has_name(kernel.name)
        ]
        return Surveyed(index, target, unit.compression, code_object, gpu, kernels, selection)
