"""The ioctls that allocate, map and share memory."""

import ctypes
import errno
from collections.abc import Iterator

from wavetank.driver import kfd_abi as kfd
from wavetank.driver.allocations import Allocation
from wavetank.driver.calls import Call, require
from wavetank.driver.ioctls.table import kfd_ioctl
from wavetank.driver.kfd_abi import MemoryFlag
from wavetank.driver.linux import round_up_to_page
from wavetank.driver.memory import Buffer
from wavetank.driver.session import Session


@kfd_ioctl(0x16, kfd.AllocMemoryOfGpu)
def alloc_memory_of_gpu(session: Session, argument: kfd.AllocMemoryOfGpu, call: Call) -> None:
    require(argument.size)
    if argument.flags & MemoryFlag.USERPTR:
        allocation = _user_memory(session, argument)
    elif argument.flags & (MemoryFlag.VRAM | MemoryFlag.GTT):
        allocation = _new_memory(session, argument)
    else:
        allocation = _registers(session, argument)
    argument.handle = session.allocations.add(allocation)


def _user_memory(session: Session, argument: kfd.AllocMemoryOfGpu) -> Allocation:
    """Its address in the program comes in `mmap_offset`, and differs from that on the GPUs."""
    require(session.host.has(argument.mmap_offset, argument.size), errno.EFAULT)
    backing, size = session.host.backing(argument.mmap_offset), round_up_to_page(argument.size)
    writable = bool(argument.flags & MemoryFlag.WRITABLE)
    return Allocation(argument.va_addr, size, backing, "registered host memory", writable)


def _new_memory(session: Session, argument: kfd.AllocMemoryOfGpu) -> Allocation:
    system = session.system
    gpu = system.node(argument.gpu_id).index
    heap = system.device_heaps[gpu] if argument.flags & MemoryFlag.VRAM else system.host_heap
    system.dma_buffers.collect()
    buffer = Buffer(
        system.file, heap, round_up_to_page(argument.size), argument.gpu_id, argument.flags
    )
    argument.mmap_offset = buffer.block.offset
    return Allocation.of_buffer(buffer, argument.va_addr)


def _registers(session: Session, argument: kfd.AllocMemoryOfGpu) -> Allocation:
    if argument.flags & MemoryFlag.DOORBELL:
        block = session.queues.doorbells(session.system.node(argument.gpu_id).index)
    else:
        require(argument.flags & MemoryFlag.MMIO_REMAP)
        block = session.system.registers
    require(argument.size <= block.size)
    argument.mmap_offset = block.offset
    return Allocation(argument.va_addr, block.size, block.backing(), "registers")


@kfd_ioctl(0x17, kfd.FreeMemoryOfGpu)
def free_memory_of_gpu(session: Session, argument: kfd.FreeMemoryOfGpu, call: Call) -> None:
    session.allocations.free(argument.handle)
    session.system.dma_buffers.collect()


@kfd_ioctl(0x18, kfd.MapMemoryToGpu)
def map_memory_to_gpu(session: Session, argument: kfd.MapMemoryToGpu, call: Call) -> None:
    for gpu in _each_gpu(session, argument):
        session.allocations.map(argument.handle, gpu)


@kfd_ioctl(0x19, kfd.MapMemoryToGpu)
def unmap_memory_from_gpu(session: Session, argument: kfd.MapMemoryToGpu, call: Call) -> None:
    for gpu in _each_gpu(session, argument):
        session.allocations.unmap(argument.handle, gpu)


def _each_gpu(session: Session, argument: kfd.MapMemoryToGpu) -> Iterator[int]:
    """The GPUs that the call names. Each counts as a success once the caller is done with it."""
    require(argument.n_devices and argument.n_success <= argument.n_devices)
    address, count = argument.device_ids_array_ptr, argument.n_devices
    gpu_ids = session.host.read_list(address, ctypes.c_uint32, count)
    for gpu_id in gpu_ids[argument.n_success :]:
        yield session.system.node(gpu_id.value).index
        argument.n_success += 1


@kfd_ioctl(0x23, kfd.GetAvailableMemory)
def available_memory(session: Session, argument: kfd.GetAvailableMemory, call: Call) -> None:
    system = session.system
    system.dma_buffers.collect()
    argument.available = system.device_heaps[system.node(argument.gpu_id).index].available


@kfd_ioctl(0x20, kfd.Svm)
def svm(session: Session, argument: kfd.Svm, call: Call) -> None:
    first, step = ctypes.sizeof(kfd.Svm), ctypes.sizeof(kfd.SvmAttribute)
    attributes = [call.view(kfd.SvmAttribute, first + n * step) for n in range(argument.nattr)]
    address, size = argument.start_addr, argument.size
    if argument.op == kfd.SVM_GET_ATTR:
        session.ranges.get_attributes(address, size, attributes)
        return
    require(argument.op == kfd.SVM_SET_ATTR)
    # HIP grants access to managed memory straight after reserving it, before anyone can touch it.
    reserved = call.request
    is_fresh = reserved.address <= address < address + size <= reserved.address + reserved.size
    if is_fresh and any(attribute.type == kfd.SvmType.ACCESS for attribute in attributes):
        call.reply.value = session.ranges.adopt(address, size)
    call.done_ns = session.ranges.set_attributes(address, size, attributes)


@kfd_ioctl(0x24, kfd.ExportDmabuf)
def export_dmabuf(session: Session, argument: kfd.ExportDmabuf, call: Call) -> None:
    descriptor = session.system.dma_buffers.export(session.allocations.buffer(argument.handle))
    call.give_descriptor(descriptor, kfd.ExportDmabuf, "dmabuf_fd")


@kfd_ioctl(0x1C, kfd.GetDmabufInfo)
def get_dmabuf_info(session: Session, argument: kfd.GetDmabufInfo, call: Call) -> None:
    buffer = session.system.dma_buffers.find(session.pid, argument.dmabuf_fd)
    argument.size, argument.gpu_id, argument.flags = buffer.size, buffer.gpu_id, buffer.flags
    room, argument.metadata_size = argument.metadata_size, buffer.metadata.data_size_bytes
    if argument.metadata_ptr and argument.metadata_size:
        require(argument.metadata_size <= room)
        metadata = bytes(buffer.metadata.data)[: argument.metadata_size]
        session.host.write(argument.metadata_ptr, metadata)


@kfd_ioctl(0x1D, kfd.ImportDmabuf)
def import_dmabuf(session: Session, argument: kfd.ImportDmabuf, call: Call) -> None:
    buffer = session.system.dma_buffers.find(session.pid, argument.dmabuf_fd)
    argument.handle = session.allocations.add(Allocation.of_buffer(buffer, argument.va_addr))


@kfd_ioctl(0x80, kfd.IpcImportHandle)
def ipc_import_handle(session: Session, argument: kfd.IpcImportHandle, call: Call) -> None:
    buffer = session.system.ipc_handles.find(bytes(argument.share_handle))
    argument.handle = session.allocations.add(Allocation.of_buffer(buffer, argument.va_addr))
    argument.mmap_offset, argument.flags = buffer.block.offset, buffer.ipc_flags


@kfd_ioctl(0x81, kfd.IpcExportHandle)
def ipc_export_handle(session: Session, argument: kfd.IpcExportHandle, call: Call) -> None:
    buffer = session.allocations.buffer(argument.handle)
    handle = session.system.ipc_handles.export(buffer, argument.flags)
    ctypes.memmove(argument.share_handle, handle, len(handle))
