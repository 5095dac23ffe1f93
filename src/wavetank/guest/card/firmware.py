"""Firmware files for the driver to load: headers (amdgpu_ucode.h), and zeros for code."""

from ctypes import c_uint32, sizeof
from typing import Annotated, Any

from wavetank.driver.layout import U16, U32, layout
from wavetank.driver.topology import FIRMWARE
from wavetank.guest.card.chips import Chip
from wavetank.guest.card.discovery import empty_discovery_table
from wavetank.guest.structures import Packed

#: From this version of its features on, the driver takes an engine to be fully capable.
_FEATURES = 50
_SDMA_VERSION = 9


@layout
class _Firmware(Packed):
    size: U32
    header_size: U32
    header_major: U16
    header_minor: U16
    ip_major: U16
    ip_minor: U16
    version: U32
    code_size: U32
    code_offset: U32
    crc: U32
    feature_version: U32
    #: Jump tables and lists of registers, none of which there are.
    rest_of_header: Annotated[Any, c_uint32 * 55]
    code: Annotated[Any, c_uint32 * 4]


def _file(version: int, header_major: int = 1) -> bytes:
    code = vars(_Firmware)["code"]
    firmware = _Firmware(
        size=sizeof(_Firmware),
        header_size=code.offset,
        header_major=header_major,
        ip_major=9,
        ip_minor=4,
        version=version,
        code_size=code.size,
        code_offset=code.offset,
        feature_version=_FEATURES,
    )
    return bytes(firmware)


def firmware_files(chip: Chip) -> dict[str, bytes]:
    """By their names under /lib/firmware/amdgpu."""
    files = {
        f"{chip.gfx_firmware}_mec.bin": _file(FIRMWARE[chip.target]),
        f"{chip.gfx_firmware}_mec2.bin": _file(FIRMWARE[chip.target]),
        f"{chip.gfx_firmware}_rlc.bin": _file(1, header_major=2),
        f"{chip.sdma_firmware}.bin": _file(_SDMA_VERSION),
    }
    if not chip.has_discovery:
        # The driver wants it only for sysfs, but logs an error without it.
        files[f"{chip.gfx_firmware}_ip_discovery.bin"] = empty_discovery_table()
    return files
