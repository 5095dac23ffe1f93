"""The parts of a GPU's layout that are compiled into its model, which makes it faster.

Only a preset's are. Any other GPU gets the general model, so that few are ever compiled.
"""

from ctypes import Structure
from typing import Any

from wavetank.config import GpuConfig, load_gpu, preset_names
from wavetank.ir.memory import View, type_of
from wavetank.ir.values import Value, constant
from wavetank.timing.assembly import caches_of, settings_of

#: For some parts of the model, the values of some fields.
Shape = tuple[tuple[str, tuple[tuple[str, int], ...]], ...]
GENERAL: Shape = ()

#: Sizes, counts of compute units and times are left out, since they are what studies vary.
_SETTINGS = (
    *("cu_simds", "slot_count", "has_dies", "has_l3"),
    *("l1_line_size", "sector_size", "read_sectors", "tlb_page_size"),
    *("l2_banks", "l2_interleave", "l2_scattered", "memory_channels", "memory_interleave"),
)
_ARRAY = ("ways", "padded_ways", "line_bits")
_WITH_FIXED_SETS = ("scalar_cache", "instruction_cache", "l1_tlb")


def shape_of(gpu: GpuConfig) -> Shape:
    shape, preset = _shape(gpu), load_gpu(gpu.name if gpu.name in preset_names() else gpu.target)
    return shape if shape == _shape(preset) else GENERAL


def _shape(gpu: GpuConfig) -> Shape:
    def values(part: Structure, names: tuple[str, ...]) -> tuple[tuple[str, int], ...]:
        return tuple((name, getattr(part, name)) for name in names)

    arrays = (
        (name, values(array, _ARRAY + ("sets",) * (name in _WITH_FIXED_SETS)))
        for name, (_, array) in caches_of(gpu).items()
    )
    return ("settings", values(settings_of(gpu), _SETTINGS)), *arrays


class ShapedView(View):
    """Its `known` fields are constants, and its `known` parts have such fields."""

    known: dict[str, Any]

    def __init__(self, layout: type[Structure], address: Value, known: dict[str, Any]) -> None:
        super().__init__(layout, address)
        vars(self).update(known=known)

    def __getattr__(self, name: str) -> Value:
        if name in self.known:
            return constant(self.known[name], type_of(self._types[name]))
        return super().__getattr__(name)

    def part(self, name: str, index: int | Value | None = None) -> "ShapedView":
        part = super().part(name, index)
        return ShapedView(part._layout, part.address, dict(self.known.get(name, ())))
