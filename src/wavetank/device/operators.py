"""The name of the operator that launched a kernel, which a framework leaves beside its arguments.

The name lies just below the kernel's arguments, followed by a mark, and a reserved field of the
packet has its length. So it travels with the launch through any front end.
"""

import contextlib

from wavetank.binary.reading import printable
from wavetank.device.aql_packets import DispatchPacket
from wavetank.engine.address_space import AddressSpace, BadAddress

LONGEST_NAME = 248
_MARK = b"operator"
#: What a producer leaves free below the arguments.
ROOM = LONGEST_NAME + len(_MARK)


def name_operator(packet: DispatchPacket, name: str) -> bytes:
    """Note the name in the packet, and return the `ROOM` bytes that go before the arguments."""
    text = name.encode()[:LONGEST_NAME]
    packet.reserved1 = len(text)
    return (text + _MARK).rjust(ROOM, b"\0")


def operator_of(packet: DispatchPacket, space: AddressSpace) -> str:
    """Empty if the packet names none."""
    if 0 < packet.reserved1 <= LONGEST_NAME:
        size = packet.reserved1 + len(_MARK)
        with contextlib.suppress(BadAddress):
            text = space.read(packet.kernarg_address - size, size)
            if text.endswith(_MARK):
                return printable(text.removesuffix(_MARK).decode(errors="replace"))
    return ""
