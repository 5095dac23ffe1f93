"""Tells a checkpoint which device memory something other than its process's GPU can reach.

The host reads and writes device memory directly, as through a large BAR. So the shim maps it with
no access, and asks here at each fault.
"""

import errno
from typing import NamedTuple, Protocol

from wavetank.driver.calls import Refusal
from wavetank.driver.protocol import Extent
from wavetank.engine.address_space import AddressSpace, Mapping


class Custodian(Protocol):
    """Hears of what becomes of exclusive mappings."""

    def expose(self, space: AddressSpace, mapping: Mapping, address: int | None) -> range:
        """Give up the addresses around one, or else all, for good. Return which they are."""

    def release(self, space: AddressSpace, mapping: Mapping) -> None:
        """The memory has been freed."""


class _View(NamedTuple):
    """Where the host has part of a mapping."""

    host: range
    mapping: Mapping
    #: What is added to the host's address to get the GPU's.
    shift: int


class Custody:
    """Of one process's memory."""

    def __init__(self, custodian: Custodian, space: AddressSpace) -> None:
        self._custodian, self._space = custodian, space
        self._views: list[_View] = []

    def guard(self, host: range, mapping: Mapping, offset: int) -> None:
        self._views.append(_View(host, mapping, mapping.address + offset - host.start))

    def open(self, address: int) -> Extent:
        """What the host may use after a fault at this address."""
        for host, mapping, shift in reversed(self._views):
            if address in host:
                exposed = self._custodian.expose(self._space, mapping, address + shift)
                start = max(exposed.start - shift, host.start)
                return Extent(start, min(exposed.stop - shift, host.stop) - start)
        raise Refusal(errno.EFAULT)

    def share(self, mapping: Mapping) -> None:
        self._custodian.expose(self._space, mapping, None)

    def release(self, mapping: Mapping) -> None:
        self._views = [view for view in self._views if view.mapping is not mapping]
        self._custodian.release(self._space, mapping)
