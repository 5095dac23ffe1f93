"""The descriptors in memory from which the hardware loads a queue (v9_structs.h)."""

from ctypes import c_uint32
from typing import Annotated, Any

from wavetank.device.words import DWORD
from wavetank.driver.layout import U32, U64, layout
from wavetank.guest.card.registers import RING_SHIFT, DoorbellControl, RingControl
from wavetank.guest.structures import Packed


@layout
class QueueRegisters(Packed):
    """A compute queue's registers, from CP_MQD_BASE_ADDR on. Its descriptor has their image."""

    descriptor: U64
    active: U32
    vmid: U32
    priorities: Annotated[Any, c_uint32 * 4]
    base: U64
    read_index: U32
    read_pointer: U64
    write_pointer: U64
    doorbell: Annotated[DoorbellControl, DoorbellControl]
    reserved: U32
    log2_qwords: Annotated[U32, 6]
    other_controls: Annotated[U32, 26]
    state: Annotated[Any, c_uint32 * 17]
    #: CP_HQD_HQ_STATUS1, which is the firmware's. See `Scheduler`.
    mark: U32
    end_of_pipe: Annotated[Any, c_uint32 * 7]
    save_area: U64
    save_state: Annotated[Any, c_uint32 * 8]
    is_aql: Annotated[U32, 1]

    @property
    def ring_address(self) -> int:
        return self.base << RING_SHIFT

    @property
    def ring_size(self) -> int:
        return 2 * DWORD << self.log2_qwords


#: Where they are in the descriptor.
QUEUE_REGISTERS_OFFSET = 128 * DWORD


@layout
class SdmaDescriptor(Packed):
    control: Annotated[RingControl, RingControl]
    base: U64
    indices_and_polling: Annotated[Any, c_uint32 * 5]
    read_pointer_high: U32
    read_pointer_low: U32
    state: Annotated[Any, c_uint32 * 22]
    #: MIDCMD_DATA0, where the engine keeps the packet that it was preempted in. See `Scheduler`.
    mark: U32

    @property
    def ring_address(self) -> int:
        return self.base << RING_SHIFT

    @property
    def ring_size(self) -> int:
        return self.control.size

    @property
    def read_pointer(self) -> int:
        return self.read_pointer_high << 32 | self.read_pointer_low
