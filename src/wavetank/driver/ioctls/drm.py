"""The ioctls of a render node: what libdrm asks about the GPU, and imported buffers."""

import ctypes
import errno
import os

from wavetank.driver import drm_abi as drm
from wavetank.driver.allocations import GemObjects
from wavetank.driver.calls import Call, Refusal, require
from wavetank.driver.host import ADDRESS_LIMIT
from wavetank.driver.ioctls.table import drm_ioctl
from wavetank.driver.kfd_abi import MemoryFlag
from wavetank.driver.linux import PAGE_SIZE
from wavetank.driver.memory import Heap
from wavetank.driver.page_tables import FIRST_ADDRESS
from wavetank.driver.session import Session
from wavetank.driver.topology import FIRST_RENDER_MINOR, Node
from wavetank.isa.targets import REAL_TIME_TICK_NS

_NAMES = {"name": b"amdgpu", "date": b"20150101", "desc": b"AMD GPU"}


def _gpu(call: Call) -> int:
    return os.minor(call.request.device) - FIRST_RENDER_MINOR


def _objects(session: Session, call: Call) -> GemObjects:
    return session.gem_objects[_gpu(call)]


@drm_ioctl(0x00, drm.Version)
def version(session: Session, argument: drm.Version, call: Call) -> None:
    """libdrm calls once for the lengths of the texts, and again with room for them."""
    argument.version_major, argument.version_minor, argument.version_patchlevel = drm.VERSION
    for field, text in _NAMES.items():
        if room := getattr(argument, f"{field}_len"):
            session.host.write(getattr(argument, field), text[:room])
        setattr(argument, f"{field}_len", len(text))


@drm_ioctl(0x05, drm.GetClient)
def get_client(session: Session, argument: drm.GetClient, call: Call) -> None:
    argument.auth = 1


@drm_ioctl(0x45, drm.Info)
def info(session: Session, argument: drm.Info, call: Call) -> None:
    """An answer is cut to the room that the caller has, and no more is written than its size."""
    require(argument.return_size and argument.return_pointer)
    system = session.system
    heap = system.device_heaps[_gpu(call)]
    match argument.query:
        case drm.Query.ACCEL_WORKING:
            answer = bytes(ctypes.c_uint32(1))
        case drm.Query.HW_IP_COUNT:
            answer = bytes(ctypes.c_uint32(0))  # There are no graphics rings.
        case drm.Query.READ_MMR_REG:
            require(argument.read_mmr_reg.count <= drm.MOST_REGISTERS)
            answer = bytes(argument.read_mmr_reg.count * ctypes.sizeof(ctypes.c_uint32))
        case drm.Query.DEV_INFO:
            answer = bytes(_device_info(system.nodes[_gpu(call)])).ljust(drm.DEVICE_SIZE, b"\0")
        case drm.Query.VRAM_USAGE:
            answer = bytes(ctypes.c_uint64(heap.used))
        case drm.Query.MEMORY:
            answer = b"".join(map(_heap_info, (heap, heap, system.host_heap)))
        case _:
            raise Refusal(errno.EINVAL)
    session.host.write(argument.return_pointer, answer[: argument.return_size])


def _device_info(node: Node) -> drm.InfoDevice:
    gpu = node.config
    return drm.InfoDevice(
        device_id=gpu.pci.device_id,
        pci_rev=gpu.pci.revision,
        family=drm.FAMILY_RV if gpu.target == "gfx902" else drm.FAMILY_AI,
        num_shader_engines=gpu.shader_engines // gpu.dies,
        num_shader_arrays_per_engine=1,
        gpu_counter_freq=10**6 // REAL_TIME_TICK_NS,
        max_engine_clock=gpu.cu.clock_mhz * 1000,
        max_memory_clock=gpu.memory.clock_mhz * 1000,
        cu_active_number=gpu.cu.count,
        ids_flags=drm.IDS_FLAGS_FUSION if gpu.memory.integrated else 0,
        virtual_address_offset=FIRST_ADDRESS,
        virtual_address_max=ADDRESS_LIMIT,
        virtual_address_alignment=PAGE_SIZE,
        gart_page_size=PAGE_SIZE,
        vram_bit_width=gpu.memory.bus_bits,
    )


def _heap_info(heap: Heap) -> bytes:
    return bytes(drm.HeapInfo(heap.capacity, heap.capacity, heap.used, heap.capacity))


@drm_ioctl(0x2E, drm.PrimeHandle)
def prime_fd_to_handle(session: Session, argument: drm.PrimeHandle, call: Call) -> None:
    buffer = session.system.dma_buffers.find(session.pid, argument.fd)
    argument.handle = _objects(session, call).add(buffer)


@drm_ioctl(0x2D, drm.PrimeHandle)
def prime_handle_to_fd(session: Session, argument: drm.PrimeHandle, call: Call) -> None:
    descriptor = session.system.dma_buffers.export(_objects(session, call)[argument.handle])
    call.give_descriptor(descriptor, drm.PrimeHandle, "fd")


@drm_ioctl(0x09, drm.GemClose)
def gem_close(session: Session, argument: drm.GemClose, call: Call) -> None:
    _objects(session, call).free(argument.handle)


@drm_ioctl(0x41, drm.GemMmap)
def gem_mmap(session: Session, argument: drm.GemMmap, call: Call) -> None:
    buffer = _objects(session, call)[argument.handle_then_offset]
    argument.handle_then_offset = buffer.block.offset


@drm_ioctl(0x48, drm.GemVa)
def gem_va(session: Session, argument: drm.GemVa, call: Call) -> None:
    objects = _objects(session, call)
    if argument.operation == drm.VaOperation.UNMAP:
        objects.unmap(argument.handle, argument.va_address)
        return
    require(argument.operation == drm.VaOperation.MAP)
    if argument.flags & (drm.VM_PAGE_READABLE | drm.VM_PAGE_WRITEABLE):
        objects.map(
            argument.handle,
            argument.va_address,
            argument.offset_in_bo,
            argument.map_size,
            writable=bool(argument.flags & drm.VM_PAGE_WRITEABLE),
        )


@drm_ioctl(0x46, drm.GemMetadata)
def gem_metadata(session: Session, argument: drm.GemMetadata, call: Call) -> None:
    buffer = _objects(session, call)[argument.handle]
    if argument.op == drm.SET_METADATA:
        require(argument.data.data_size_bytes <= ctypes.sizeof(argument.data.data))
        buffer.metadata = argument.data
    else:
        require(argument.op == drm.GET_METADATA)
        argument.data = buffer.metadata


@drm_ioctl(0x50, drm.GemOp)
def gem_op(session: Session, argument: drm.GemOp, call: Call) -> None:
    require(argument.op == drm.GET_GEM_CREATE_INFO)
    buffer = _objects(session, call)[argument.handle]
    domain = drm.DOMAIN_VRAM if buffer.flags & MemoryFlag.VRAM else drm.DOMAIN_GTT
    session.host.write(argument.value, bytes(drm.GemCreateIn(buffer.size, PAGE_SIZE, domain)))
