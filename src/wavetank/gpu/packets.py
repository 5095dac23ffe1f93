"""The dispatch packet of a launch, and a queue for one such packet."""

from math import prod

from wavetank.device.aql_packets import PACKET_SIZE, AmdQueue, DispatchPacket, PacketType
from wavetank.device.queue import Ring
from wavetank.engine.launch import LDS_APERTURE, SCRATCH_APERTURE
from wavetank.errors import UsageError
from wavetank.gpu.geometry import Geometry
from wavetank.gpu.module import Kernel

# For each work-item of a kernel that recurses or calls through pointers.
_DYNAMIC_STACK = 16 * 1024


def set_up_queue(queue: AmdQueue, queue_address: int, packet_address: int) -> Ring:
    """Fill in what kernels read of their queue. The ring has a single slot."""
    queue.group_segment_aperture_base_hi = LDS_APERTURE >> 32
    queue.private_segment_aperture_base_hi = SCRATCH_APERTURE >> 32
    return Ring(
        address=packet_address,
        size=PACKET_SIZE,
        read_pointer=queue_address + AmdQueue.read_dispatch_id.offset,
        write_pointer=queue_address + AmdQueue.write_dispatch_id.offset,
    )


def packet_for(kernel: Kernel, shape: Geometry, lds: int, most_lds: int) -> DispatchPacket:
    """All of it but the address of the arguments. An impossible launch is refused."""
    code = kernel._code
    if prod(shape.group) > code.max_group_size:
        raise UsageError(
            f"{kernel.name} is built for work-groups of at most "
            f"{code.max_group_size} work-items, not {prod(shape.group)}"
        )
    if code.required_group not in (None, shape.group):
        raise UsageError(
            f"{kernel.name} is built for work-groups of {code.required_group}, not {shape.group}"
        )
    if lds > most_lds:
        raise UsageError(
            f"{kernel.name} would need {lds} bytes of LDS, and a compute unit has {most_lds}"
        )
    stack = _DYNAMIC_STACK if code.descriptor.uses_dynamic_stack else 0
    packet = DispatchPacket(
        type=PacketType.KERNEL_DISPATCH,
        dimensions=shape.dimensions,
        private_segment_size=code.descriptor.private_segment_fixed_size + stack,
        group_segment_size=lds,
        kernel_object=kernel._image.address + code.descriptor_address,
    )
    packet.grid_size_x, packet.grid_size_y, packet.grid_size_z = shape.grid
    packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z = shape.group
    return packet
