"""The arguments of /dev/kfd's ioctls, with the field names of Linux's `kfd_ioctl.h`."""

from ctypes import Structure, c_uint32
from enum import IntEnum, IntFlag
from typing import Annotated, Any

from wavetank.driver.layout import I32, U32, U64, layout

VERSION = (1, 17)


@layout
class GetVersion(Structure):
    major_version: U32
    minor_version: U32


@layout
class GetClockCounters(Structure):
    gpu_clock_counter: U64
    cpu_clock_counter: U64
    system_clock_counter: U64
    system_clock_freq: U64
    gpu_id: U32


@layout
class DeviceApertures(Structure):
    lds_base: U64
    lds_limit: U64
    scratch_base: U64
    scratch_limit: U64
    gpuvm_base: U64
    gpuvm_limit: U64
    gpu_id: U32


@layout
class GetProcessApertures(Structure):
    kfd_process_device_apertures_ptr: U64
    num_of_nodes: U32


@layout
class GetTileConfig(Structure):
    tile_config_ptr: U64
    macro_tile_config_ptr: U64
    num_tile_configs: U32
    num_macro_tile_configs: U32


@layout
class SetXnackMode(Structure):
    xnack_enabled: I32


RUNTIME_ENABLE = 1
RUNTIME_SUPPORTS_CORE_DUMP = 1 << 31


@layout
class RuntimeEnable(Structure):
    r_debug: U64
    mode_mask: U32
    capabilities_mask: U32


# Queues


class QueueType(IntEnum):
    COMPUTE = 0
    SDMA = 1
    COMPUTE_AQL = 2
    SDMA_XGMI = 3
    SDMA_BY_ENG_ID = 4


MAX_QUEUE_PRIORITY, MAX_QUEUE_PERCENTAGE = 15, 100
#: The other bits of `queue_percentage` name a die.
QUEUE_PERCENTAGE_MASK = 0xFF


@layout
class CreateQueue(Structure):
    ring_base_address: U64
    write_pointer_address: U64
    read_pointer_address: U64
    doorbell_offset: U64
    ring_size: U32
    gpu_id: U32
    queue_type: U32
    queue_percentage: U32
    queue_priority: U32
    queue_id: U32
    eop_buffer_address: U64
    eop_buffer_size: U64
    ctx_save_restore_address: U64


@layout
class DestroyQueue(Structure):
    queue_id: U32


@layout
class UpdateQueue(Structure):
    ring_base_address: U64
    queue_id: U32
    ring_size: U32
    queue_percentage: U32
    queue_priority: U32


@layout
class SetCuMask(Structure):
    queue_id: U32
    num_cu_mask: U32
    cu_mask_ptr: U64


@layout
class AllocQueueGws(Structure):
    queue_id: U32
    num_gws: U32
    first_gws: U32


@layout
class ContextSaveAreaHeader(Structure):
    wave_state: Annotated[Any, c_uint32 * 4]
    debug_offset: U32
    debug_size: U32
    err_payload_addr: U64
    err_event_id: U32


class QueueException(IntEnum):
    WAVE_TRAP = 2
    WAVE_ILLEGAL_INSTRUCTION = 4
    PACKET_DISPATCH_DIM_INVALID = 16
    PACKET_DISPATCH_GROUP_SEGMENT_SIZE_INVALID = 17
    PACKET_DISPATCH_CODE_INVALID = 18
    PACKET_UNSUPPORTED = 20
    PACKET_DISPATCH_WORK_GROUP_SIZE_INVALID = 21
    PACKET_DISPATCH_REGISTER_INVALID = 22
    PACKET_VENDOR_UNSUPPORTED = 23


# Events


class EventType(IntEnum):
    SIGNAL = 0
    DEBUG_EVENT = 5
    MEMORY = 8


SIGNAL_EVENT_LIMIT = 4096
WAIT_COMPLETE, WAIT_TIMEOUT, WAIT_FAIL = 0, 1, 2


@layout
class CreateEvent(Structure):
    event_page_offset: U64
    event_trigger_data: U32
    event_type: U32
    auto_reset: U32
    node_id: U32
    event_id: U32
    event_slot_index: U32


@layout
class NameEvent(Structure):
    """The argument of DESTROY_EVENT, SET_EVENT and RESET_EVENT."""

    event_id: U32


@layout
class WaitEvents(Structure):
    events_ptr: U64
    num_events: U32
    wait_for_all: U32
    timeout: U32
    wait_result: U32


@layout
class MemoryException(Structure):
    not_present: U32
    read_only: U32
    no_execute: U32
    imprecise: U32
    va: U64
    gpu_id: U32
    error_type: U32


@layout
class EventData(Structure):
    """Its first 32 bytes are a union, which holds a `MemoryException` for a memory event."""

    last_event_age: U64
    rest_of_union: Annotated[Any, c_uint32 * 6]
    kfd_event_data_ext: U64
    event_id: U32


# Memory


class MemoryFlag(IntFlag):
    VRAM = 1 << 0
    GTT = 1 << 1
    USERPTR = 1 << 2
    DOORBELL = 1 << 3
    MMIO_REMAP = 1 << 4
    COHERENT = 1 << 26
    WRITABLE = 1 << 31


@layout
class AllocMemoryOfGpu(Structure):
    va_addr: U64
    size: U64
    handle: U64
    mmap_offset: U64
    gpu_id: U32
    flags: U32


@layout
class FreeMemoryOfGpu(Structure):
    handle: U64


@layout
class MapMemoryToGpu(Structure):
    """Also the argument of UNMAP_MEMORY_FROM_GPU."""

    handle: U64
    device_ids_array_ptr: U64
    n_devices: U32
    n_success: U32


@layout
class GetAvailableMemory(Structure):
    available: U64
    gpu_id: U32


@layout
class ExportDmabuf(Structure):
    handle: U64
    flags: U32
    dmabuf_fd: I32


@layout
class GetDmabufInfo(Structure):
    size: U64
    metadata_ptr: U64
    metadata_size: U32
    gpu_id: U32
    flags: U32
    dmabuf_fd: I32


@layout
class ImportDmabuf(Structure):
    va_addr: U64
    handle: U64
    gpu_id: U32
    dmabuf_fd: I32


ShareHandle = Annotated[Any, c_uint32 * 4]


@layout
class IpcExportHandle(Structure):
    handle: U64
    share_handle: ShareHandle
    gpu_id: U32
    flags: U32


@layout
class IpcImportHandle(Structure):
    handle: U64
    va_addr: U64
    mmap_offset: U64
    share_handle: ShareHandle
    gpu_id: U32
    flags: U32


# Shared virtual memory

SVM_SET_ATTR, SVM_GET_ATTR = 0, 1
SVM_LOCATION_SYSMEM, SVM_LOCATION_UNDEFINED = 0, 0xFFFFFFFF
SVM_FLAG_HOST_ACCESS, SVM_FLAG_COHERENT, SVM_FLAG_GPU_RO = 1, 2, 8
SVM_FLAG_GPU_ALWAYS_MAPPED = 0x40
SVM_MAX_GRANULARITY = 63


class SvmType(IntEnum):
    PREFERRED_LOC = 0
    PREFETCH_LOC = 1
    ACCESS = 2
    ACCESS_IN_PLACE = 3
    NO_ACCESS = 4
    SET_FLAGS = 5
    CLR_FLAGS = 6
    GRANULARITY = 7


@layout
class Svm(Structure):
    """`nattr` attributes follow it."""

    start_addr: U64
    size: U64
    op: U32
    nattr: U32


@layout
class SvmAttribute(Structure):
    type: U32
    value: U32
