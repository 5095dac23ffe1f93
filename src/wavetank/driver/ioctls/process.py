"""The ioctls by which the runtime learns of the GPUs and sets up its process."""

import ctypes
import errno

from wavetank.driver import kfd_abi as kfd
from wavetank.driver.calls import Call, require
from wavetank.driver.host import ADDRESS_LIMIT
from wavetank.driver.ioctls.table import kfd_ioctl
from wavetank.driver.page_tables import FIRST_ADDRESS
from wavetank.driver.session import Session
from wavetank.isa.apertures import APERTURE_SIZE, LDS_APERTURE, SCRATCH_APERTURE

_ALL_ADDRESSES = range(FIRST_ADDRESS, ADDRESS_LIMIT)
#: Given so few, the runtime reserves them and deals them out itself, in place of asking Linux.
_FIXED_ADDRESSES = range(1 << 34, 1 << 40)


class _Unread(ctypes.Structure):
    _fields_ = ()


@kfd_ioctl(0x04, _Unread)  # SET_MEMORY_POLICY: all memory is coherent.
@kfd_ioctl(0x11, _Unread)  # SET_SCRATCH_BACKING_VA: the engine has its own scratch.
@kfd_ioctl(0x13, _Unread)  # SET_TRAP_HANDLER: the device reports traps itself.
@kfd_ioctl(0x15, _Unread)  # ACQUIRE_VM: KFD and the render nodes share page tables from the start.
def accept(session: Session, argument: _Unread, call: Call) -> None:
    """Settings of the hardware that change nothing here."""


@kfd_ioctl(0x01, kfd.GetVersion)
def get_version(session: Session, argument: kfd.GetVersion, call: Call) -> None:
    argument.major_version, argument.minor_version = kfd.VERSION


@kfd_ioctl(0x05, kfd.GetClockCounters)
def get_clock_counters(session: Session, argument: kfd.GetClockCounters, call: Call) -> None:
    """The runtime scales timestamps by the ratio of these counters, so all are the device's."""
    now = session.system.machine.clock.now
    argument.gpu_clock_counter = argument.cpu_clock_counter = argument.system_clock_counter = now
    argument.system_clock_freq = 10**9


@kfd_ioctl(0x12, kfd.GetTileConfig)
def get_tile_config(session: Session, argument: kfd.GetTileConfig, call: Call) -> None:
    argument.num_tile_configs = argument.num_macro_tile_configs = 0


@kfd_ioctl(0x14, kfd.GetProcessApertures)
def get_process_apertures(session: Session, argument: kfd.GetProcessApertures, call: Call) -> None:
    nodes = session.system.nodes
    if argument.num_of_nodes:
        nodes = nodes[: argument.num_of_nodes]
        addresses = _FIXED_ADDRESSES if session.system.custodian else _ALL_ADDRESSES
        apertures = b"".join(bytes(_apertures(node.gpu_id, addresses)) for node in nodes)
        session.host.write(argument.kfd_process_device_apertures_ptr, apertures)
    argument.num_of_nodes = len(nodes)


def _apertures(gpu_id: int, addresses: range) -> kfd.DeviceApertures:
    return kfd.DeviceApertures(
        lds_base=LDS_APERTURE,
        lds_limit=LDS_APERTURE + APERTURE_SIZE - 1,
        scratch_base=SCRATCH_APERTURE,
        scratch_limit=SCRATCH_APERTURE + APERTURE_SIZE - 1,
        gpuvm_base=addresses[0],
        gpuvm_limit=addresses[-1],
        gpu_id=gpu_id,
    )


@kfd_ioctl(0x21, kfd.SetXnackMode)
def set_xnack_mode(session: Session, argument: kfd.SetXnackMode, call: Call) -> None:
    """A negative mode is a query."""
    tables = session.tables
    if argument.xnack_enabled >= 0 and bool(argument.xnack_enabled) != tables.xnack:
        require(not tables.xnack and not len(session.queues), errno.EBUSY)
        require(all(node.config.paging.xnack for node in session.system.nodes), errno.EPERM)
        tables.enable_xnack()
    argument.xnack_enabled = tables.xnack


@kfd_ioctl(0x25, kfd.RuntimeEnable)
def runtime_enable(session: Session, argument: kfd.RuntimeEnable, call: Call) -> None:
    session.queues.uses_exceptions = bool(argument.mode_mask & kfd.RUNTIME_ENABLE)
    # Or after a fault the runtime would try to dump the waves itself, as a debugger.
    argument.capabilities_mask = kfd.RUNTIME_SUPPORTS_CORE_DUMP
