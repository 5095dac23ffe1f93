"""A process, a launch and a copy, as the checks know them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from wavetank.checks.allocations import Allocations, Call
from wavetank.checks.ordering import Order
from wavetank.checks.sources import Image
from wavetank.checks.state import LaunchShadow
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.execution import Arena

if TYPE_CHECKING:
    from wavetank.checks.findings import Party


@dataclass(eq=False)
class Subject:
    """A process, on all of its GPUs."""

    id: int
    allocations: Allocations
    order: Order = field(default_factory=Order)
    #: The code objects with line tables that it has loaded.
    code_objects: dict[bytes, None] = field(default_factory=dict)
    #: Its last call of hipMemcpy or the like, by an allocation and whether it writes that.
    copy_calls: dict[tuple[int, bool], Call] = field(default_factory=dict)
    #: By allocation: the last store of a never-written value, and the load that it came from.
    carried: dict[int, tuple[Party, Party, int]] = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Work:
    """A launch or a copy."""

    subject: Subject
    serial: int
    queue: int
    #: These two are for as long as it runs.
    space: AddressSpace | None
    shadow: LaunchShadow | None
    arena: Arena | None = None
    #: None for a copy.
    kernel: str | None = None
    #: None for the runtime's own kernels too.
    number: int | None = None
    image: Image | None = None
    entry: int = 0
    groups: tuple[int, int, int] = (1, 1, 1)
    lds_size: int = 0
    scratch_size: int = 0
    is_runtimes: bool = True
    #: Once it has ended: the highest serial of other work that its waves synchronised with.
    acquired: int = 0
