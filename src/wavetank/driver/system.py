"""What all the processes of a run share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from wavetank.config import GpuConfig
from wavetank.device.machine import Machine
from wavetank.driver.calls import look_up
from wavetank.driver.custody import Custodian
from wavetank.driver.linux import PAGE_SIZE, host_memory
from wavetank.driver.loop import Loop
from wavetank.driver.memory import Heap, SharedFile
from wavetank.driver.sharing import DmaBuffers, IpcHandles
from wavetank.driver.topology import Node

if TYPE_CHECKING:
    from wavetank.driver.timed.paging import Paging


class System:
    def __init__(self, configs: Sequence[GpuConfig], machine: Machine, loop: Loop) -> None:
        self.machine = machine
        self.loop = loop
        #: See `Simulation`.
        self.custodian: Custodian | None = None
        #: It gets the device memory. A peer GPU, or the pager, would reach that unseen.
        self.guards_memory = False
        #: In timing mode, unless the GPUs share the host's memory.
        self.paging: Paging | None = None
        self.nodes = [Node(index, config) for index, config in enumerate(configs)]
        self.gpu_indices = {node.gpu_id: node.index for node in self.nodes}
        self.file = SharedFile()
        self.device_heaps = [
            Heap("device memory", config.memory.capacity, index)
            for index, config in enumerate(configs)
        ]
        self.host_heap = Heap("pinned host memory", host_memory())
        #: The runtime writes here to flush a path between host and GPU, which needs no flushing.
        self.registers = self.file.allocate(PAGE_SIZE)
        self.dma_buffers = DmaBuffers()
        self.ipc_handles = IpcHandles()

    def close(self) -> None:
        self.dma_buffers.close()
        self.file.close()

    def node(self, gpu_id: int) -> Node:
        return self.nodes[look_up(self.gpu_indices, gpu_id)]
