"""The PM4 commands that the runtime sends through an AQL queue, after it has loaded code."""

from ctypes import LittleEndianStructure, c_uint32, sizeof

from wavetank.device.failures import Cause, Failure
from wavetank.device.process import Process
from wavetank.device.words import DWORD

_NOP = 0x10
_ACQUIRE_MEM = 0x58
# A NOP with this count is its header alone.
_NO_BODY = 0x3FFF


class _Header(LittleEndianStructure):
    _fields_ = (
        ("flags", c_uint32, 8),
        ("opcode", c_uint32, 8),
        ("count", c_uint32, 14),
        ("type", c_uint32, 2),
    )


def run_indirect_buffer(process: Process, address: int, dwords: int) -> None:
    commands = process.space.read(address, dwords * DWORD)
    position = 0
    while position < len(commands):
        header = _Header.from_buffer_copy(commands, position)
        if header.type != 3 or header.opcode not in (_NOP, _ACQUIRE_MEM):
            raise Failure(
                Cause.UNSUPPORTED,
                f"unsupported PM4 command (type {header.type}, opcode {header.opcode:#04x}) "
                f"at {address + position:#x}",
            )
        if header.opcode == _ACQUIRE_MEM:
            # Data is always coherent here; only code is cached.
            process.invalidate_code()
        body = 0 if header.count == _NO_BODY else header.count + 1
        position += sizeof(header) + body * DWORD
