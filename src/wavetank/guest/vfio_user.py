"""Serves one PCI device to QEMU, by the vfio-user protocol (QEMU's docs/interop/vfio-user.rst)."""

import errno
import json
import os
import socket
from ctypes import sizeof
from enum import IntEnum
from typing import NamedTuple, Protocol

from wavetank.driver.layout import U16, U32, U64, layout
from wavetank.errors import WavetankError
from wavetank.guest.structures import Packed


class Command(IntEnum):
    VERSION = 1
    DMA_MAP = 2
    DMA_UNMAP = 3
    DEVICE_GET_INFO = 4
    DEVICE_GET_REGION_INFO = 5
    DEVICE_GET_IRQ_INFO = 7
    DEVICE_SET_IRQS = 8
    REGION_READ = 9
    REGION_WRITE = 10


#: Regions 0 to 5 are the BARs.
ROM_REGION, CONFIGURATION_REGION, _REGIONS = 6, 7, 9
_MSI, _KINDS_OF_INTERRUPT = 1, 5
_IS_REPLY, _NO_REPLY, _IS_ERROR = 0x01, 0x10, 0x20
_DEVICE_IS_PCI = 2
_READABLE, _WRITABLE, _MAPPABLE = 1, 2, 4
_TAKES_EVENTFD = 1
_CAPABILITIES = {"max_msg_fds": 1, "max_data_xfer_size": 1 << 20}


@layout
class _Header(Packed):
    id: U16
    command: U16
    size: U32
    flags: U32
    error: U32


@layout
class _Version(Packed):
    major: U16
    minor: U16


@layout
class _DmaMap(Packed):
    length: U32
    flags: U32
    offset: U64
    address: U64
    size: U64


@layout
class _DmaUnmap(Packed):
    length: U32
    flags: U32
    address: U64
    size: U64


@layout
class _DeviceInfo(Packed):
    length: U32
    flags: U32
    regions: U32
    interrupts: U32


@layout
class _RegionInfo(Packed):
    length: U32
    flags: U32
    index: U32
    capabilities: U32
    size: U64
    offset: U64


@layout
class _InterruptInfo(Packed):
    """It is also how a request to set interrupts begins."""

    length: U32
    flags: U32
    index: U32
    count: U32


@layout
class _Access(Packed):
    offset: U64
    region: U32
    count: U32


def _negotiate(proposal: bytes) -> bytes:
    """The answer has the client's major version, and only capabilities that the client named."""
    if major := _Version.from_buffer_copy(proposal).major:
        raise WavetankError(f"QEMU speaks version {major} of vfio-user, and wavetank version 0")
    named = json.loads(proposal[sizeof(_Version) :].rstrip(b"\0") or "{}").get("capabilities", {})
    shared = {name: min(it, named[name]) for name, it in _CAPABILITIES.items() if name in named}
    return bytes(_Version(0, 0)) + json.dumps({"capabilities": shared}).encode() + b"\0"


class Region(NamedTuple):
    size: int
    #: The guest reaches this file directly. Without one, each access is a message.
    descriptor: int | None = None


class Device(Protocol):
    @property
    def regions(self) -> dict[int, Region]: ...

    def read(self, region: int, offset: int, size: int) -> bytes: ...

    def write(self, region: int, offset: int, data: bytes) -> None: ...

    def map_ram(self, address: int, size: int, offset: int) -> None:
        """This part of the RAM's file has appeared on the bus."""

    def unmap_ram(self, address: int, size: int) -> None: ...

    def route_interrupts(self, eventfd: int | None) -> None:
        """The descriptor is the device's to close."""


class Server:
    """One connection. QEMU, and with it the guest's processor, waits for each reply."""

    def __init__(self, connection: socket.socket, device: Device) -> None:
        self._connection = connection
        self._device = device

    def serve(self) -> None:
        """Answer one message. Raises `ConnectionError` if QEMU has gone."""
        connection = self._connection
        flags = socket.MSG_WAITALL | socket.MSG_CMSG_CLOEXEC
        head, brought, _, _ = socket.recv_fds(connection, sizeof(_Header), 1, flags)
        if len(head) < sizeof(_Header):
            raise ConnectionResetError
        header = _Header.from_buffer_copy(head)
        size = header.size - sizeof(header)
        body = connection.recv(size, socket.MSG_WAITALL) if size else b""
        if len(body) < size:
            raise ConnectionResetError
        given: list[int] = []
        try:
            answer = self._answer(header.command, body, brought, given)
        finally:
            for descriptor in brought:
                os.close(descriptor)
        if header.flags & _NO_REPLY:
            return
        header.flags, header.error = _IS_REPLY, 0
        if answer is None:
            header.flags, header.error, answer = _IS_REPLY | _IS_ERROR, errno.ENOTSUP, b""
        header.size = sizeof(header) + len(answer)
        if given:
            socket.send_fds(connection, [bytes(header) + answer], given)
        else:
            connection.sendall(bytes(header) + answer)

    def _answer(
        self, command: int, body: bytes, brought: list[int], given: list[int]
    ) -> bytes | None:
        device = self._device
        match command:
            case Command.REGION_READ:
                access = _Access.from_buffer_copy(body)
                return bytes(access) + device.read(access.region, access.offset, access.count)
            case Command.REGION_WRITE:
                access = _Access.from_buffer_copy(body)
                device.write(access.region, access.offset, body[sizeof(access) :])
                return bytes(access)
            case Command.VERSION:
                return _negotiate(body)
            case Command.DMA_MAP:
                # Only the guest's RAM comes with a file. The rest are ROMs and BARs.
                if brought:
                    window = _DmaMap.from_buffer_copy(body)
                    device.map_ram(window.address, window.size, window.offset)
                return b""
            case Command.DMA_UNMAP:
                gone = _DmaUnmap.from_buffer_copy(body)
                device.unmap_ram(gone.address, gone.size)
                return bytes(gone)
            case Command.DEVICE_GET_INFO:
                size = sizeof(_DeviceInfo)
                return bytes(_DeviceInfo(size, _DEVICE_IS_PCI, _REGIONS, _KINDS_OF_INTERRUPT))
            case Command.DEVICE_GET_REGION_INFO:
                return self._describe(_RegionInfo.from_buffer_copy(body).index, given)
            case Command.DEVICE_GET_IRQ_INFO:
                index = _InterruptInfo.from_buffer_copy(body).index
                size = sizeof(_InterruptInfo)
                return bytes(_InterruptInfo(size, _TAKES_EVENTFD, index, index == _MSI))
            case Command.DEVICE_SET_IRQS:
                if _InterruptInfo.from_buffer_copy(body).index == _MSI:
                    device.route_interrupts(brought.pop() if brought else None)
                return b""
        return None

    def _describe(self, index: int, given: list[int]) -> bytes:
        info = _RegionInfo(length=sizeof(_RegionInfo), index=index)
        if region := self._device.regions.get(index):
            info.size = region.size
            info.flags = _READABLE if index == ROM_REGION else _READABLE | _WRITABLE
            if region.descriptor is not None:
                info.flags |= _MAPPABLE
                given.append(region.descriptor)
        return bytes(info)
