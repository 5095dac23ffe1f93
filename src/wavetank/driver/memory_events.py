"""Tells what an ioctl has done to a process's memory."""

from collections.abc import Iterator
from typing import NamedTuple

from wavetank.device.events import MemoryAction
from wavetank.driver import kfd_abi as kfd
from wavetank.driver.allocations import Allocation
from wavetank.driver.calls import Call
from wavetank.driver.ioctls import dispatch
from wavetank.driver.ioctls.table import name_of
from wavetank.driver.session import Session

_ALLOCATING = {
    "alloc_memory_of_gpu": kfd.AllocMemoryOfGpu,
    "import_dmabuf": kfd.ImportDmabuf,
    "ipc_import_handle": kfd.IpcImportHandle,
}
_CHANGING = {
    "free_memory_of_gpu": kfd.FreeMemoryOfGpu,
    "map_memory_to_gpu": kfd.MapMemoryToGpu,
    "unmap_memory_from_gpu": kfd.MapMemoryToGpu,
}


class Change(NamedTuple):
    action: MemoryAction
    address: int
    size: int
    label: str
    gpu: int | None


def dispatch_and_describe(session: Session, call: Call) -> Iterator[Change]:
    name = name_of(call.request.command)
    if name in _CHANGING:
        allocation = session.allocations[call.view(_CHANGING[name]).handle]
        before = set(allocation.gpus)
        dispatch(session, call)
        for gpu in sorted(before ^ allocation.gpus):
            action = MemoryAction.UNMAPPED if gpu in before else MemoryAction.MAPPED
            yield Change(action, allocation.address, allocation.size, allocation.label, gpu)
        if name == "free_memory_of_gpu":
            yield _of_whole(MemoryAction.FREED, allocation)
        return
    dispatch(session, call)
    if name in _ALLOCATING:
        allocation = session.allocations[call.view(_ALLOCATING[name]).handle]
        yield _of_whole(MemoryAction.ALLOCATED, allocation)
    elif name == "svm" and call.reply.value:
        managed = call.view(kfd.Svm)
        yield Change(MemoryAction.ALLOCATED, managed.start_addr, managed.size, "managed", None)


def _of_whole(action: MemoryAction, allocation: Allocation) -> Change:
    home = allocation.buffer.heap.home if allocation.buffer else None
    return Change(action, allocation.address, allocation.size, allocation.label, home)
