"""The hardware scheduler: it keeps the device's queues like the driver's run list.

To change anything, the driver preempts all queues and then sends a new list. It never says that a
queue is gone: one that is missing from the list may only have been evicted. Hardware saves a
preempted queue's state in its descriptor. Here the state stays in the device's queue, and the
descriptor gets a *mark* that leads to it. The queue is gone once the mark is.
"""

from ctypes import sizeof
from dataclasses import dataclass, field
from typing import NamedTuple

from wavetank.device.aql_queue import AqlQueue
from wavetank.device.events import ProcessEnded
from wavetank.device.machine import Machine
from wavetank.device.queue import Queue, Ring
from wavetank.device.reports import access_failure
from wavetank.device.words import DWORD, read_word, write_word
from wavetank.engine.address_space import BadAddress
from wavetank.errors import WavetankError
from wavetank.guest.card.contexts import Context
from wavetank.guest.card.descriptors import QUEUE_REGISTERS_OFFSET, QueueRegisters, SdmaDescriptor
from wavetank.guest.card.hardware import Hardware
from wavetank.guest.card.registers import ContextControl, Vm

#: The GPU never hears of a process's id. Those that it makes up are above any of the host's.
_FIRST_PROCESS = 10_000_001
#: So that what freed memory holds is not taken for one.
_FIRST_MARK = 0x7761_0001
#: Four levels of nine bits: plainly, or with the last reached by translating further.
_TABLE_SHAPES = ((3, 0), (2, 9))


class Listed(NamedTuple):
    """A queue in a run list."""

    pasid: int
    page_table: int
    descriptor: int
    doorbell: int
    write_pointer: int
    sdma_engine: int | None


@dataclass
class SchedulerState:
    """All that a checkpoint needs, since a queue at rest has its indices in memory."""

    run_list: list[Listed] = field(default_factory=list)
    next_mark: int = _FIRST_MARK
    next_process: int = _FIRST_PROCESS
    #: By PASID, each process's id.
    processes: dict[int, int] = field(default_factory=dict)


class _Marked(NamedTuple):
    queue: Queue
    ring: Ring
    context: Context
    #: Where its mark is.
    place: int


class Scheduler:
    def __init__(self, hardware: Hardware, machine: Machine) -> None:
        self._hardware, self._machine = hardware, machine
        self._space = hardware.kernel_space
        self.state = SchedulerState()
        self._contexts: dict[int, Context] = {}
        self._marked: dict[int, _Marked] = {}
        self._resident: dict[int, Context] = {}

    def refresh_tables(self) -> None:
        """A preempted process's tables may have been freed, so they are left alone."""
        for context in self._resident.values():
            context.tables.refresh()

    def preempt(self, pasid: int | None, *, reset: bool) -> None:
        """Take the queues of one process off the GPU, or those of all."""
        self.state.run_list = [it for it in self.state.run_list if pasid not in (None, it.pasid)]
        for context in [it for it in self._resident.values() if pasid in (None, it.pasid)]:
            del self._resident[context.pasid]
            for queue in context.queues:
                (self._machine.destroy_queue if reset else self._machine.preempt)(queue)

    def run(self, run_list: list[Listed]) -> None:
        self._check_tables()
        self.preempt(None, reset=False)
        self.tidy()
        self.state.run_list = run_list
        for listed in run_list:
            self._resume(listed, self._resident.get(listed.pasid) or self._admit(listed))

    def tidy(self) -> None:
        """Forget the queues that the driver has destroyed, and the processes that have ended."""
        for mark, marked in list(self._marked.items()):
            if self._mark_at(marked.place) != mark:
                self._forget(mark)
        for context in list(self._contexts.values()):
            # An SDMA queue's descriptor is never freed, and so may keep its mark.
            computes = any(isinstance(queue, AqlQueue) for queue in context.queues)
            if not computes and context.pasid not in self._resident:
                self._retire(context)

    def restore(self, state: SchedulerState) -> None:
        self.state = state
        for pasid, page_table in {(it.pasid, it.page_table) for it in state.run_list}:
            id = state.processes[pasid]
            context = self._resident[pasid] = self._add_context(id, pasid, page_table)
            context.tables.refresh()
        for listed in state.run_list:
            self._resume(listed, self._resident[listed.pasid])

    def _check_tables(self) -> None:
        number = self._hardware.hubs[0].vm + Vm.CONTEXT1_CNTL
        control = ContextControl.of(self._hardware.registers[number])
        if (control.page_table_depth, control.page_table_block_size) not in _TABLE_SHAPES:
            raise WavetankError(
                "the guest's driver has set up page tables that do not have four levels of nine "
                "bits; leave amdgpu.vm_size and amdgpu.vm_block_size as they are"
            )

    def _admit(self, listed: Listed) -> Context:
        context = self._contexts.get(listed.pasid)
        if context is None:
            id, self.state.next_process = self.state.next_process, self.state.next_process + 1
            context = self._add_context(id, listed.pasid, listed.page_table)
        # The root moves when the driver evicts it.
        context.tables.root = listed.page_table
        context.tables.refresh()
        self._resident[listed.pasid] = context
        return context

    def _add_context(self, id: int, pasid: int, page_table: int) -> Context:
        context = Context(self._hardware, self._machine, id, pasid, page_table)
        self._contexts[pasid], self.state.processes[pasid] = context, id
        return context

    def _retire(self, context: Context) -> None:
        for mark in [mark for mark, it in self._marked.items() if it.context is context]:
            self._forget(mark)
        del self._contexts[context.pasid], self.state.processes[context.pasid]
        self._machine.events.publish(ProcessEnded(context.id, self._machine.clock.now))

    def _forget(self, mark: int) -> None:
        marked = self._marked.pop(mark)
        self._machine.destroy_queue(marked.queue)
        del marked.context.queues[marked.queue]

    def _mark_at(self, place: int) -> int:
        try:
            return read_word(self._space, place, DWORD)
        except BadAddress:
            return 0

    def _resume(self, listed: Listed, context: Context) -> None:
        computes = listed.sdma_engine is None
        kind = QueueRegisters if computes else SdmaDescriptor
        address = listed.descriptor + QUEUE_REGISTERS_OFFSET * computes
        found = kind.from_buffer_copy(self._space.read(address, sizeof(kind)))
        ring = Ring(found.ring_address, found.ring_size, found.read_pointer, listed.write_pointer)
        if marked := self._marked.get(found.mark):
            if (marked.ring, marked.context) == (ring, context):
                self._machine.resume(marked.queue)
                return
            self._forget(found.mark)
        if isinstance(found, QueueRegisters) and not found.is_aql:
            raise WavetankError("a process has made a queue of PM4 packets; only AQL is supported")
        create = self._machine.create_aql_queue if computes else self._machine.create_sdma_queue
        try:
            queue = create(context.process_for(listed.sdma_engine), 0, ring)
        except BadAddress as error:
            context.fail(None, access_failure(context.tables.space, error, "a queue's ring"))
            return
        except ValueError as error:
            raise WavetankError(f"the driver has listed an impossible queue: {error}") from None
        context.queues[queue] = listed.doorbell, getattr(found, "save_area", 0)
        mark, self.state.next_mark = self.state.next_mark, self.state.next_mark + 1
        place = address + vars(kind)["mark"].offset
        write_word(self._space, place, mark, DWORD)
        self._marked[mark] = _Marked(queue, ring, context, place)
