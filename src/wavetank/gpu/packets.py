"""The dispatch packet of a launch."""

from math import prod

from wavetank.device.aql_packets import DispatchPacket, PacketType
from wavetank.errors import UsageError
from wavetank.gpu.geometry import Geometry
from wavetank.gpu.module import Kernel

# For each work-item of a kernel that recurses or calls through pointers.
_DYNAMIC_STACK = 16 * 1024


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
