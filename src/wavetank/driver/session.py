"""All that the driver holds for one process, from its first ioctl to its exit or exec."""

from wavetank.driver.allocations import Allocations, GemObjects
from wavetank.driver.events import Events
from wavetank.driver.host import ADDRESS_LIMIT, HostMemory
from wavetank.driver.page_tables import PageTables
from wavetank.driver.queues import Queues
from wavetank.driver.svm import SharedRanges
from wavetank.driver.system import System


class Session:
    def __init__(self, system: System, pid: int, host: HostMemory) -> None:
        self.system = system
        self.pid = pid
        self.host = host
        self.tables = PageTables(host, len(system.nodes))
        if system.paging:
            self.tables.residency = system.paging.add_process(pid, host, self.tables.spaces)
        self.allocations = Allocations(
            self.tables, system.custodian if system.guards_memory else None
        )
        self.gem_objects = [GemObjects(self.tables, node.index) for node in system.nodes]
        self.ranges = SharedRanges(
            system.file, host, self.tables, system.gpu_indices, system.machine.clock
        )
        self.events = Events()
        self.queues = Queues(system, pid, host, self.tables, self.events)

    def close(self) -> None:
        # A wave may be waiting for the process to do an atomic, and must end before its memory.
        self.host.disconnect()
        self.queues.close()
        self.events.close()
        self.allocations.close()
        for objects in self.gem_objects:
            objects.close()
        self.ranges.forget(0, ADDRESS_LIMIT)
        if self.system.paging and self.tables.residency:
            self.system.paging.remove_process(self.tables.residency)
        self.system.dma_buffers.collect()
