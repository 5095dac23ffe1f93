"""One kernel of a code object: its descriptor and its metadata, seen together."""

from dataclasses import dataclass
from functools import cached_property

from wavetank.binary.descriptor import KernelDescriptor
from wavetank.binary.metadata import Argument, Record, arguments_of

LARGEST_GROUP = 1024


@dataclass(frozen=True, eq=False)
class Kernel:
    """Addresses count from the start of the loaded image.

    Assembly need not carry metadata. What only the metadata knows is then None.
    """

    name: str
    descriptor_address: int
    descriptor: KernelDescriptor
    metadata: Record | None

    @property
    def entry(self) -> int:
        return self.descriptor_address + int(self.descriptor.kernel_code_entry_byte_offset)

    @cached_property
    def arguments(self) -> tuple[Argument, ...] | None:
        """The explicit arguments, then the hidden ones."""
        return None if self.metadata is None else arguments_of(self.metadata)

    @property
    def kernarg_size(self) -> int:
        return max(self._number(".kernarg_segment_size") or 0, int(self.descriptor.kernarg_size))

    @property
    def max_group_size(self) -> int:
        return self._number(".max_flat_workgroup_size") or LARGEST_GROUP

    @property
    def required_group(self) -> tuple[int, ...] | None:
        """The one shape of work-group that the code is built for, if there is one."""
        sizes = self.metadata and self.metadata.optional(".reqd_workgroup_size", list)
        return tuple(sizes) if sizes and any(sizes) else None

    @property
    def is_initializer(self) -> bool:
        """It calls the constructors of variables, and is run once as its code object is loaded."""
        return self.metadata is not None and self.metadata.optional(".kind", str) == "init"

    @property
    def vgprs(self) -> int | None:
        """Vector registers in use. From gfx90a on they include the accumulation registers."""
        return self._number(".vgpr_count")

    @property
    def agprs(self) -> int | None:
        return self._number(".agpr_count")

    @property
    def sgprs(self) -> int | None:
        return self._number(".sgpr_count")

    @property
    def vgpr_spills(self) -> int | None:
        return self._number(".vgpr_spill_count")

    @property
    def sgpr_spills(self) -> int | None:
        return self._number(".sgpr_spill_count")

    def _number(self, key: str) -> int | None:
        return None if self.metadata is None else self.metadata.optional(key, int)
