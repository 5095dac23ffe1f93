"""Runs one launch of `kernels.hip` on tinygrad's emulator, and prints the seconds that it took.

    python -m bench.peer_launch PROGRAM FOLDER

FOLDER has the results of running PROGRAM on gfx942, and the arrays that it saved.
"""

import csv
import ctypes
import struct
import sys
import time
from pathlib import Path

import numpy as np
from test.mockgpu.amd.emu import run_asm

from wavetank.binary.descriptor import KernelDescriptor
from wavetank.binary.fat_binary import code_objects_for
from wavetank.gpu.arguments import ArgumentBlock
from wavetank.gpu.geometry import WorkItems, geometry
from wavetank.gpu.memory import Memory
from wavetank.gpu.module import Module
from wavetank.gpu.packets import packet_for

_CAPACITY = 1 << 30
_TOLERANCE = 1e-5
_LDS_GRANULE = 512
_RSRC2_OFFSET = KernelDescriptor.enable_private_segment.offset
_PADDING = 64


def main(program: Path, folder: Path) -> None:
    with open(folder / "kernels.csv", newline="") as table:
        launch = next(csv.DictReader(table))
    grid, group = ([int(launch[f"{part}_{axis}"]) for axis in "xyz"] for part in ("grid", "group"))
    code_objects = code_objects_for(program.read_bytes(), "gfx942")
    kernel = Module(Memory(_CAPACITY), code_objects)[launch["name"]]
    descriptor = kernel._code.descriptor
    entry = kernel._image.pointer + kernel._code.descriptor_address
    entry += descriptor.kernel_code_entry_byte_offset

    expected = np.fromfile(folder / "expected", kernel._parameters[0].number_type or np.uint8)
    output = np.zeros_like(expected)
    inputs = [np.fromfile(path, np.uint8) for path in sorted(folder.glob("input-*"))]
    block = ArgumentBlock(kernel, 0)
    block.add_values(tuple(array.ctypes.data for array in (output, *inputs)), None)
    shape = geometry(WorkItems(*grid), group)
    block.add_hidden(shape, 0)
    packet = packet_for(kernel, shape, block.lds_size, block.lds_size)
    arguments = np.frombuffer(block.content + bytes(_PADDING), np.uint8)
    # What a command processor would give it.
    descriptor.granulated_lds_size = -(-block.lds_size // _LDS_GRANULE)
    (rsrc2,) = struct.unpack_from("<I", descriptor, _RSRC2_OFFSET)
    pointers = [ctypes.addressof(packet)] * descriptor.enable_sgpr_dispatch_ptr
    sgprs = np.array([*pointers, arguments.ctypes.data], np.uint64).view(np.uint32).tolist()
    if len(sgprs) != descriptor.user_sgpr_count:
        sys.exit("the benchmark cannot set this kernel's user SGPRs")

    def run(*groups: int) -> None:
        scratch = descriptor.private_segment_fixed_size
        size = len(kernel._image.bytes)
        run_asm(entry, size, *groups, *group, arguments.ctypes.data, rsrc2, scratch, "cdna", sgprs)

    run(1, 1, 1)  # It compiles each instruction on first use.
    output[:] = 0
    start = time.process_time()
    run(*np.floor_divide(grid, group).tolist())
    seconds = time.process_time() - start
    margin = _TOLERANCE * expected.max() if expected.dtype.kind == "f" else 0
    if not np.allclose(output, expected, rtol=0, atol=margin):
        sys.exit("wrong result")
    print(seconds)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
