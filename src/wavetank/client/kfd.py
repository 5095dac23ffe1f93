"""The program's side of /dev/kfd, which the preloaded shim forwards to the run's driver."""

import ctypes
import errno
import fcntl
import os
import weakref
from enum import IntEnum
from pathlib import Path

import numpy as np

from wavetank.client.backend import Properties
from wavetank.driver import kfd_abi as kfd
from wavetank.driver import linux
from wavetank.driver.kfd_abi import MemoryFlag
from wavetank.gpu.memory import Block, Memory, OutOfMemory

_FIRST_GPU = Path("/sys/class/kfd/kfd/topology/nodes/1")
_READ_AND_WRITE = 3 << 30


class Request(IntEnum):
    CREATE_QUEUE = 0x02
    DESTROY_QUEUE = 0x03
    CREATE_EVENT = 0x08
    WAIT_EVENTS = 0x0C
    ALLOC_MEMORY_OF_GPU = 0x16
    FREE_MEMORY_OF_GPU = 0x17
    MAP_MEMORY_TO_GPU = 0x18


class Kfd:
    """The run's first GPU."""

    def __init__(self) -> None:
        self.descriptor = os.open("/dev/kfd", os.O_RDWR)
        self.gpu_id = int((_FIRST_GPU / "gpu_id").read_text())

    def call(self, request: Request, argument: ctypes.Structure) -> None:
        command = _READ_AND_WRITE | ctypes.sizeof(argument) << 16 | ord("K") << 8 | request
        fcntl.ioctl(self.descriptor, command, argument)


class DriverMemory(Memory):
    """Blocks that the driver allocates, and that both processes map."""

    def __init__(self, device: Kfd, capacity: int) -> None:
        super().__init__(capacity)
        self._device = device
        self._handles: dict[int, int] = {}

    def _place(self, address: int, size: int, label: str, on_host: bool) -> Block:
        device, mapped = self._device, linux.round_up_to_page(max(size, 1))
        kind = MemoryFlag.GTT | MemoryFlag.COHERENT if on_host else MemoryFlag.VRAM
        wanted = kfd.AllocMemoryOfGpu(
            va_addr=address, size=mapped, gpu_id=device.gpu_id, flags=kind | MemoryFlag.WRITABLE
        )
        try:
            device.call(Request.ALLOC_MEMORY_OF_GPU, wanted)
        except OSError as error:
            if error.errno != errno.ENOMEM:
                raise
            raise OutOfMemory(f"out of GPU memory: {size:,} bytes asked for") from None
        self._handles[address] = wanted.handle
        gpus = ctypes.c_uint32(device.gpu_id)
        mapping = kfd.MapMemoryToGpu(wanted.handle, ctypes.addressof(gpus), n_devices=1)
        device.call(Request.MAP_MEMORY_TO_GPU, mapping)
        pointer = linux.map_shared(device.descriptor, wanted.mmap_offset, mapped)
        pages = (ctypes.c_uint8 * mapped).from_address(pointer)
        weakref.finalize(pages, linux.unmap, pointer, mapped).atexit = False
        return Block(address, np.frombuffer(memoryview(pages), np.uint8, size))

    def _remove(self, address: int, size: int) -> None:
        self._device.call(
            Request.FREE_MEMORY_OF_GPU, kfd.FreeMemoryOfGpu(self._handles.pop(address))
        )


def read_properties() -> Properties:
    gpu, bank = _table(_FIRST_GPU), _table(_FIRST_GPU / "mem_banks/0")
    caches = [_table(_FIRST_GPU / f"caches/{index}") for index in range(gpu["caches_count"])]
    major, rest = divmod(gpu["gfx_target_version"], 10_000)
    return Properties(
        name=(_FIRST_GPU / "name").read_text().strip(),
        target=f"gfx{major}{rest // 100}{rest % 100:x}",
        compute_units=gpu["simd_count"] // gpu["simd_per_cu"],
        waves_per_compute_unit=gpu["simd_per_cu"] * gpu["max_waves_per_simd"],
        clock_mhz=gpu["max_engine_clk_fcompute"],
        lds_size=gpu["lds_size_in_kb"] * 1024,
        l2_size=next(cache["size"] for cache in caches if cache["level"] == 2) * 1024,
        capacity=bank["size_in_bytes"],
        memory_clock_mhz=bank["mem_clk_max"],
        memory_bus_bits=bank["width"],
    )


def _table(folder: Path) -> dict[str, int]:
    lines = (line.split() for line in (folder / "properties").read_text().splitlines())
    return {words[0]: int(words[1]) for words in lines if words[1].isdigit()}
