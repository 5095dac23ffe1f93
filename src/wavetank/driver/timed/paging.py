"""The paging of all processes in timing mode."""

from collections.abc import Sequence

from wavetank.config import GpuConfig
from wavetank.device.events import EventStream, KernelEnded, KernelStarted
from wavetank.driver.host import HostMemory
from wavetank.driver.memory import Heap
from wavetank.driver.protocol import Status
from wavetank.driver.timed.migration import Migrator
from wavetank.driver.timed.residency import Residency
from wavetank.driver.timed.touches import Touches
from wavetank.engine.address_space import AddressSpace


class Paging:
    def __init__(
        self, gpu: GpuConfig, heaps: Sequence[Heap], events: EventStream, status: Status
    ) -> None:
        self._migrator, self._status = Migrator(gpu, heaps, events), status
        self._residencies: dict[int, Residency] = {}
        events.subscribe(KernelStarted, self._begin_kernel)
        events.subscribe(KernelEnded, self._end_kernel)

    def add_process(self, pid: int, host: HostMemory, spaces: Sequence[AddressSpace]) -> Residency:
        touches = Touches(pid, host, self._status)
        self._residencies[pid] = Residency(pid, self._migrator, touches, spaces)
        return self._residencies[pid]

    def remove_process(self, residency: Residency) -> None:
        """After an exec, the process may have a new one already."""
        if self._residencies.get(residency.pid) is residency:
            del self._residencies[residency.pid]
        residency.close()

    def _begin_kernel(self, event: KernelStarted) -> None:
        self._migrator.yield_to_allocations(event.dispatch.origin.gpu, event.dispatch.start_ns)
        if residency := self._residencies.get(event.dispatch.origin.process.id):
            residency.begin_kernel(event.dispatch.start_ns)

    def _end_kernel(self, event: KernelEnded) -> None:
        if residency := self._residencies.get(event.dispatch.origin.process.id):
            residency.end_kernel()
