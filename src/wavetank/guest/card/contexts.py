"""A process of the guest on the GPU: its tables, and how its driver hears from its queues."""

import contextlib
from ctypes import sizeof
from typing import Annotated

from wavetank.device.aql_queue import AqlQueue
from wavetank.device.failures import Cause, Failure
from wavetank.device.machine import Machine
from wavetank.device.process import Process
from wavetank.device.queue import Queue
from wavetank.driver.kfd_abi import ContextSaveAreaHeader
from wavetank.driver.layout import U8, U32, U64, layout
from wavetank.driver.queues import EXCEPTIONS
from wavetank.engine.address_space import BadAddress
from wavetank.errors import WavetankError
from wavetank.guest.card.hardware import Hardware
from wavetank.guest.card.interrupts import Client, Interrupt, Source
from wavetank.guest.card.page_tables import PAGE_SHIFT, ProcessTables
from wavetank.guest.card.registers import FaultStatus, Vm
from wavetank.guest.structures import Word
from wavetank.messages import say

#: Every process can be resident at once, so the VMID only tells the driver that it is KFD's.
_VMID = 8
#: As a hub's clients: the command processor's fetcher, and the vector caches.
_FETCHER, _VECTOR_CACHE = 4, 8
#: A queue of the second microengine, where the kernel has no ring that it would take this for.
_USER_RING = 0x7B
_FROM_INSTRUCTION = 1
#: A process's first doorbells, which are those of its compute queues, lie in one page.
_DOORBELLS_IN_PAGE, _DWORDS_OF_DOORBELL = 512, 2


@layout
class _FaultRing(Word):
    """What a page fault has in place of a ring."""

    reserved: Annotated[U8, 3]
    not_valid: Annotated[U8, 1]
    not_readable: Annotated[U8, 1]
    not_writable: Annotated[U8, 1]


@layout
class _FaultData(Word):
    page: Annotated[U64, 36]
    execute: Annotated[U64, 1]
    write: Annotated[U64, 1]
    read: Annotated[U64, 1]


@layout
class _WaveMessage(Word):
    """It has 24 bits of data in three places."""

    low: Annotated[U64, 12]
    shader_array: Annotated[U64, 1]
    from_trap_handler: Annotated[U64, 1]
    wave: Annotated[U64, 12]
    encoding: Annotated[U64, 2]
    middle: Annotated[U64, 4]
    high: Annotated[U64, 8]


@layout
class _Exception(Word):
    doorbell: Annotated[U32, 10]
    #: A bit for each exception from a wave, and the exception's number from a packet.
    code: Annotated[U32, 16]


def _wave_message(data: int, *, from_trap_handler: bool = False) -> int:
    fields = {"low": data, "middle": data >> 12, "high": data >> 16}
    return int(
        _WaveMessage(encoding=_FROM_INSTRUCTION, from_trap_handler=from_trap_handler, **fields)
    )


class Context:
    """It lasts for as long as the process has queues."""

    def __init__(
        self, hardware: Hardware, machine: Machine, id: int, pasid: int, root: int
    ) -> None:
        self.id, self.pasid = id, pasid
        self.tables = ProcessTables(hardware.memory, root)
        #: For each of its queues, the doorbell and the context save area.
        self.queues: dict[Queue, tuple[int, int]] = {}
        self._hardware, self._machine = hardware, machine
        self._processes: dict[int | None, Process] = {}

    def process_for(self, sdma_engine: int | None) -> Process:
        """An interrupt says which engine it comes from, so each has its own view of the process."""
        if sdma_engine not in self._processes:
            listener = _Listener(self, sdma_engine)
            self._processes[sdma_engine] = Process(self.id, self.tables.space, listener)
        return self._processes[sdma_engine]

    def signal(self, sdma_engine: int | None, event: int) -> None:
        if sdma_engine is not None:
            engine = self._hardware.chip.sdma_engines[sdma_engine]
            self._post(engine.client, Source.SDMA_TRAP, event, ring=2)
        elif event:
            self._post(Client.COMMAND_PROCESSOR, Source.END_OF_PIPE, event)
        else:
            # Only a wave can fail to say which event it means.
            self._post(Client.SHADER_ENGINE_0, Source.WAVE_MESSAGE, _wave_message(0))

    def fail(self, queue: Queue | None, failure: Failure) -> None:
        if failure.cause in (Cause.UNSUPPORTED, Cause.INTERNAL):
            raise WavetankError(failure.report)
        say(failure.report)
        if failure.cause in (Cause.MEMORY, Cause.READ_ONLY):
            for other in self.queues:
                self._machine.destroy_queue(other)
            self._post_page_fault(failure)
        elif isinstance(queue, AqlQueue):
            with contextlib.suppress(BadAddress):  # The process may be dying.
                self._post_exception(queue, failure)

    def _post(self, client: int, source: Source, data: int, ring: int = _USER_RING) -> None:
        node = self._hardware.chip.node_of(0)
        entry = Interrupt(client, source, ring, _VMID, pasid=self.pasid, node=node, data=data)
        self._hardware.interrupts.post(entry)

    def _post_page_fault(self, failure: Failure) -> None:
        missing, write = failure.cause is Cause.MEMORY, failure.write
        status = FaultStatus(
            not_valid=missing,
            not_readable=not write,
            not_writable=write,
            client=_VECTOR_CACHE if failure.fault else _FETCHER,
            write=write,
            vmid=_VMID,
        )
        hardware = self._hardware
        hardware.registers[hardware.hubs[0].vm + Vm.L2_PROTECTION_FAULT_STATUS] = int(status)
        data = _FaultData(page=(failure.address or 0) >> PAGE_SHIFT, write=write, read=not write)
        ring = _FaultRing(not_valid=missing, not_writable=not missing)
        self._post(Client.GFX_HUB, Source.PAGE_FAULT, int(data), int(ring))

    def _post_exception(self, queue: AqlQueue, failure: Failure) -> None:
        """A runtime that wants exceptions from the driver names an event in the save area."""
        doorbell, save_area = self.queues[queue]
        header = ContextSaveAreaHeader()
        if save_area:
            content = self.tables.space.read(save_area, sizeof(header))
            header = ContextSaveAreaHeader.from_buffer_copy(content)
        if not header.err_event_id:
            queue.post_error(failure.cause)
            return
        code, doorbell = EXCEPTIONS[failure.cause], doorbell // _DWORDS_OF_DOORBELL
        if failure.fault:
            data = int(_Exception(doorbell % _DOORBELLS_IN_PAGE, 1 << code - 1))
            message = _wave_message(data, from_trap_handler=True)
            self._post(Client.SHADER_ENGINE_0, Source.WAVE_MESSAGE, message)
        else:
            data = int(_Exception(doorbell % _DOORBELLS_IN_PAGE, code))
            self._post(Client.COMMAND_PROCESSOR, Source.BAD_OPCODE, data)


class _Listener:
    def __init__(self, context: Context, sdma_engine: int | None) -> None:
        self._context, self._sdma_engine = context, sdma_engine

    def interrupt(self, hint: int) -> None:
        self._context.signal(self._sdma_engine, hint)

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        self._context.fail(queue, failure)
