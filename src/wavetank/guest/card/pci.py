"""The card's PCI configuration space. QEMU sizes and places the BARs, and passes all writes on."""

from ctypes import c_uint8, c_uint32, sizeof
from typing import Annotated, Any

from wavetank.config import GpuConfig
from wavetank.driver.layout import U8, U16, U32, U64, layout
from wavetank.driver.topology import AMD_VENDOR_ID
from wavetank.guest.structures import Packed

MEMORY_BAR, DOORBELL_BAR, STATUS_BAR, REGISTER_BAR = 0, 2, 4, 5
DOORBELL_SPACE = 2 << 20
CONFIGURATION_SIZE = 4096
#: A display controller that is no VGA device, and a processing accelerator.
_DISPLAY_CLASS, _ACCELERATOR_CLASS = 0x0380, 0x1200

_HAS_CAPABILITIES = 0x10
_PREFETCHABLE_64_BIT = 0xC
_EXPRESS, _MSI = 0x10, 0x05
_ENDPOINT_OF_VERSION_2 = 0x2
#: Sixteen lanes of the fourth generation.
_LINK, _LINK_SPEEDS = 16 << 4 | 4, 0x1E
_COMPLETES_ATOMICS = 0x180
#: With no root port to ask, Linux takes this for the hypervisor's word that atomics work.
_REQUESTS_ATOMICS = 0x40
_HAS_64_BIT_ADDRESS = 0x80


@layout
class _Express(Packed):
    id: U8
    next: U8
    flags: U16
    device_capabilities: U32
    device_control: U16
    device_status: U16
    link_capabilities: U32
    link_control: U16
    link_status: U16
    slot_and_root: Annotated[Any, c_uint32 * 4]
    device_capabilities_2: U32
    device_control_2: U32
    link_capabilities_2: U32
    link_control_2: U32
    slot_2: U64


@layout
class _Msi(Packed):
    id: U8
    next: U8
    control: U16
    address: U64
    data: U32


@layout
class _Space(Packed):
    vendor: U16
    device: U16
    command: U16
    status: U16
    revision: U8
    interface: U8
    device_class: U16
    cache_line_and_header: U32
    memory_bar: U64
    doorbell_bar: U64
    status_bar: U32
    register_bar: U32
    card_bus: U32
    subsystem_vendor: U16
    subsystem: U16
    rom_bar: U32
    capabilities: U8
    reserved: Annotated[Any, c_uint8 * 7]
    legacy_interrupt: U32
    express: Annotated[_Express, _Express]
    msi: Annotated[_Msi, _Msi]


def _span(structure: type[Packed], name: str, base: int = 0) -> range:
    field = getattr(structure, name)
    return range(base + field.offset, base + field.offset + field.size)


def class_of(gpu: GpuConfig) -> int:
    return _ACCELERATOR_CLASS if gpu.target == "gfx942" else _DISPLAY_CLASS


#: What software sets up, in an order in which it can be set up again.
_SETTINGS = (
    *(_span(_Space, f"{name}_bar") for name in ("memory", "doorbell", "status", "register", "rom")),
    _span(_Space, "command"),
    *(
        _span(_Express, name, _span(_Space, "express").start)
        for name in ("device_control", "link_control")
    ),
    *(_span(_Msi, name, _span(_Space, "msi").start) for name in ("address", "data", "control")),
)
_WRITABLE = frozenset(offset for span in _SETTINGS for offset in span)


class ConfigurationSpace:
    def __init__(self, gpu: GpuConfig) -> None:
        express = _Express(
            id=_EXPRESS,
            next=_span(_Space, "msi").start,
            flags=_ENDPOINT_OF_VERSION_2,
            link_capabilities=_LINK,
            link_status=_LINK,
            device_capabilities_2=_COMPLETES_ATOMICS,
            device_control_2=_REQUESTS_ATOMICS,
            link_capabilities_2=_LINK_SPEEDS,
        )
        space = _Space(
            vendor=AMD_VENDOR_ID,
            device=gpu.pci.device_id,
            status=_HAS_CAPABILITIES,
            revision=gpu.pci.revision,
            device_class=class_of(gpu),
            memory_bar=_PREFETCHABLE_64_BIT,
            doorbell_bar=_PREFETCHABLE_64_BIT,
            subsystem_vendor=AMD_VENDOR_ID,
            subsystem=gpu.pci.device_id,
            capabilities=_span(_Space, "express").start,
            express=express,
            msi=_Msi(id=_MSI, control=_HAS_64_BIT_ADDRESS),
        )
        self.content = bytearray(space) + bytes(CONFIGURATION_SIZE - sizeof(space))

    def write(self, offset: int, data: bytes) -> None:
        for position, byte in enumerate(data, offset):
            if position in _WRITABLE:
                self.content[position] = byte


def settings_in(content: bytes) -> list[tuple[int, bytes]]:
    """The writes, of at most a dword, that bring a fresh card to this configuration."""
    return [
        (offset, content[offset : min(offset + 4, span.stop)])
        for span in _SETTINGS
        for offset in span[::4]
    ]
