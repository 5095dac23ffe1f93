"""The arguments of a render node's ioctls, with the field names of `drm.h` and `amdgpu_drm.h`."""

from ctypes import Structure, c_uint32
from enum import IntEnum
from typing import Annotated, Any

from wavetank.driver.layout import I32, U32, U64, layout

VERSION = (3, 57, 0)


@layout
class Version(Structure):
    version_major: I32
    version_minor: I32
    version_patchlevel: I32
    name_len: U64
    name: U64
    date_len: U64
    date: U64
    desc_len: U64
    desc: U64


@layout
class GetClient(Structure):
    idx: I32
    auth: I32


class Query(IntEnum):
    ACCEL_WORKING = 0x00
    HW_IP_COUNT = 0x03
    VRAM_USAGE = 0x10
    READ_MMR_REG = 0x15
    DEV_INFO = 0x16
    MEMORY = 0x19


MOST_REGISTERS = 128


@layout
class ReadRegisters(Structure):
    dword_offset: U32
    count: U32
    instance: U32
    flags: U32


@layout
class Info(Structure):
    return_pointer: U64
    return_size: U32
    query: U32
    read_mmr_reg: Annotated[ReadRegisters, ReadRegisters]


#: Linux 6.12's answer to `Query.DEV_INFO`, of which `InfoDevice` is the beginning.
DEVICE_SIZE = 440
FAMILY_AI, FAMILY_RV = 141, 142
IDS_FLAGS_FUSION = 1


@layout
class InfoDevice(Structure):
    device_id: U32
    chip_rev: U32
    external_rev: U32
    pci_rev: U32
    family: U32
    num_shader_engines: U32
    num_shader_arrays_per_engine: U32
    gpu_counter_freq: U32
    max_engine_clock: U64
    max_memory_clock: U64
    cu_active_number: U32
    cu_ao_mask: U32
    cu_bitmap: Annotated[Any, c_uint32 * 16]
    enabled_rb_pipes_mask: U32
    num_rb_pipes: U32
    num_hw_gfx_contexts: U32
    ids_flags: U64
    virtual_address_offset: U64
    virtual_address_max: U64
    virtual_address_alignment: U32
    pte_fragment_size: U32
    gart_page_size: U32
    ce_ram_size: U32
    vram_type: U32
    vram_bit_width: U32


@layout
class HeapInfo(Structure):
    """The answer to `Query.MEMORY` is three of these: VRAM, its visible part, and GTT."""

    total_heap_size: U64
    usable_heap_size: U64
    heap_usage: U64
    max_allocation: U64


@layout
class PrimeHandle(Structure):
    handle: U32
    flags: U32
    fd: I32


@layout
class GemClose(Structure):
    handle: U32


@layout
class GemMmap(Structure):
    """A union: the handle goes in, and the offset comes out."""

    handle_then_offset: U64


class VaOperation(IntEnum):
    MAP = 1
    UNMAP = 2


VM_PAGE_READABLE, VM_PAGE_WRITEABLE = 1 << 1, 1 << 2


@layout
class GemVa(Structure):
    handle: U32
    _pad: U32
    operation: U32
    flags: U32
    va_address: U64
    offset_in_bo: U64
    map_size: U64


SET_METADATA, GET_METADATA = 1, 2


@layout
class Metadata(Structure):
    flags: U64
    tiling_info: U64
    data_size_bytes: U32
    data: Annotated[Any, c_uint32 * 64]


@layout
class GemMetadata(Structure):
    handle: U32
    op: U32
    data: Annotated[Metadata, Metadata]


GET_GEM_CREATE_INFO = 0
DOMAIN_GTT, DOMAIN_VRAM = 2, 4


@layout
class GemOp(Structure):
    handle: U32
    op: U32
    value: U64


@layout
class GemCreateIn(Structure):
    bo_size: U64
    alignment: U64
    domains: U64
    domain_flags: U64
