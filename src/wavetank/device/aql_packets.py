"""The layouts of AQL packets, queues and signals, from the HSA specification and ROCr's headers."""

from ctypes import LittleEndianStructure, c_int64, c_uint8, c_uint16, c_uint32, c_uint64
from enum import IntEnum

PACKET_SIZE = 64
#: Compilers load arguments in wide pieces, which may reach this far past the last one.
ARGUMENT_PADDING = 64


class PacketType(IntEnum):
    VENDOR_SPECIFIC = 0
    INVALID = 1
    KERNEL_DISPATCH = 2
    BARRIER_AND = 3
    BARRIER_OR = 5


class VendorFormat(IntEnum):
    PM4_INDIRECT_BUFFER = 1
    BARRIER_VALUE = 2


class Header(LittleEndianStructure):
    """The first dword of every packet, which its producer writes last."""

    _fields_ = (
        ("type", c_uint8),
        ("barrier", c_uint8, 1),
        ("acquire_fence_scope", c_uint8, 2),
        ("release_fence_scope", c_uint8, 2),
        ("reserved0", c_uint8, 3),
        ("vendor_format", c_uint8),
        ("reserved1", c_uint8),
    )


class Packet(LittleEndianStructure):
    """What all kinds of packet have in common."""

    _fields_ = (("header", Header), ("body", c_uint8 * 52), ("completion_signal", c_uint64))


class DispatchPacket(LittleEndianStructure):
    """hsa_kernel_dispatch_packet_t."""

    _fields_ = (
        ("type", c_uint8),
        ("flags", c_uint8),
        ("dimensions", c_uint16, 2),
        ("reserved0", c_uint16, 14),
        ("workgroup_size_x", c_uint16),
        ("workgroup_size_y", c_uint16),
        ("workgroup_size_z", c_uint16),
        ("reserved1", c_uint16),
        ("grid_size_x", c_uint32),
        ("grid_size_y", c_uint32),
        ("grid_size_z", c_uint32),
        ("private_segment_size", c_uint32),
        ("group_segment_size", c_uint32),
        ("kernel_object", c_uint64),
        ("kernarg_address", c_uint64),
        # Reserved in HSA. See `numbering`.
        ("submitted_ns", c_uint64),
        ("completion_signal", c_uint64),
    )


class BarrierPacket(LittleEndianStructure):
    """hsa_barrier_and_packet_t and hsa_barrier_or_packet_t."""

    _fields_ = (
        ("header", Header),
        ("reserved0", c_uint32),
        ("dep_signal", c_uint64 * 5),
        ("reserved1", c_uint64),
        ("completion_signal", c_uint64),
    )


class BarrierValuePacket(LittleEndianStructure):
    """hsa_amd_barrier_value_packet_t."""

    _fields_ = (
        ("header", Header),
        ("reserved0", c_uint32),
        ("signal", c_uint64),
        ("value", c_int64),
        ("mask", c_int64),
        ("condition", c_uint32),
        ("reserved1", c_uint32 * 5),
        ("completion_signal", c_uint64),
    )


class IndirectBufferPacket(LittleEndianStructure):
    """The vendor packet that holds a PM4 INDIRECT_BUFFER command."""

    _fields_ = (
        ("header", Header),
        ("pm4_header", c_uint32),
        ("address", c_uint64),
        ("dwords", c_uint32, 20),
        ("control", c_uint32, 12),
        ("reserved", c_uint32 * 9),
        ("completion_signal", c_uint64),
    )


class AmdQueue(LittleEndianStructure):
    """amd_queue_t, as far as every version of ROCr agrees on it."""

    _fields_ = (
        ("hsa_queue", c_uint64 * 5),
        ("reserved0", c_uint32 * 4),
        ("write_dispatch_id", c_uint64),
        ("group_segment_aperture_base_hi", c_uint32),
        ("private_segment_aperture_base_hi", c_uint32),
        ("max_cu_id", c_uint32),
        ("max_wave_id", c_uint32),
        ("legacy_doorbell", c_uint32 * 12),
        ("read_dispatch_id", c_uint64),
        ("read_dispatch_id_field_base_byte_offset", c_uint32),
        ("scratch", c_uint32 * 10),
        ("queue_properties", c_uint32),
        ("reserved1", c_uint64),
        ("queue_inactive_signal", c_uint64),
    )


#: The bit of `queue_properties` that asks for timestamps in completion signals.
ENABLE_PROFILING = 1 << 3


class AmdSignal(LittleEndianStructure):
    """amd_signal_t. A signal's handle is the address of one."""

    _fields_ = (
        ("kind", c_int64),
        ("value", c_int64),
        ("event_mailbox_ptr", c_uint64),
        ("event_id", c_uint32),
        ("reserved", c_uint32),
        ("start_ts", c_uint64),
        ("end_ts", c_uint64),
    )
