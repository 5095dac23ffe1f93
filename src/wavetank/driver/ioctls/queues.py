"""The ioctls for queues."""

from wavetank.driver import kfd_abi as kfd
from wavetank.driver.calls import Call, require
from wavetank.driver.ioctls.table import kfd_ioctl
from wavetank.driver.session import Session
from wavetank.driver.topology import GWS_SLOTS


def _is_active(argument: kfd.CreateQueue | kfd.UpdateQueue) -> bool:
    """Whether a queue with these settings runs. Impossible ones are refused."""
    percentage = argument.queue_percentage & kfd.QUEUE_PERCENTAGE_MASK
    require(percentage <= kfd.MAX_QUEUE_PERCENTAGE)
    require(argument.queue_priority <= kfd.MAX_QUEUE_PRIORITY)
    return bool(percentage and argument.ring_base_address)


@kfd_ioctl(0x02, kfd.CreateQueue)
def create_queue(session: Session, argument: kfd.CreateQueue, call: Call) -> None:
    active = _is_active(argument)
    session.queues.create(argument)
    session.queues[argument.queue_id].active = active


@kfd_ioctl(0x03, kfd.DestroyQueue)
def destroy_queue(session: Session, argument: kfd.DestroyQueue, call: Call) -> None:
    session.queues.destroy(argument.queue_id)


@kfd_ioctl(0x07, kfd.UpdateQueue)
def update_queue(session: Session, argument: kfd.UpdateQueue, call: Call) -> None:
    """The runtime suspends a queue or changes its priority, which is only a hint."""
    session.queues[argument.queue_id].active = _is_active(argument)


@kfd_ioctl(0x1A, kfd.SetCuMask)
def set_cu_mask(session: Session, argument: kfd.SetCuMask, call: Call) -> None:
    """Which compute units run a kernel does not change what it computes."""
    require(session.queues[argument.queue_id])
    require(argument.num_cu_mask and argument.num_cu_mask % 32 == 0)


@kfd_ioctl(0x1E, kfd.AllocQueueGws)
def alloc_queue_gws(session: Session, argument: kfd.AllocQueueGws, call: Call) -> None:
    """The engine gives every process a global wave sync of its own."""
    require(session.queues[argument.queue_id])
    require(argument.num_gws <= GWS_SLOTS)
    argument.first_gws = 0
