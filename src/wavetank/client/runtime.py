"""One GPU as the frameworks use it: tensors' memory, copies, and launches by operator."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_int32, sizeof
from functools import cached_property, lru_cache

from wavetank.binary.fat_binary import code_objects_for
from wavetank.client.backend import Backend
from wavetank.client.hostcalls import Hostcalls
from wavetank.client.pool import Lease, Pool
from wavetank.client.stream import Stream
from wavetank.device.aql_packets import DispatchPacket
from wavetank.gpu.arguments import ArgumentBlock
from wavetank.gpu.geometry import geometry
from wavetank.gpu.module import Kernel, Module
from wavetank.gpu.packets import packet_for
from wavetank.gpu.signature import is_hidden


class Runtime:
    """Every call returns when the GPU has done it. Calls from several threads take turns."""

    def __init__(self, backend: Backend) -> None:
        self.properties = backend.properties
        self.pool = Pool(backend.memory, backend.notes)
        self._notes = backend.notes
        #: The sum of the durations of all kernels so far.
        self.busy_ns = 0
        self._measured_ns = 0
        self._memory, self._note_code = backend.memory, backend.note_code
        self._stream = Stream(backend)
        self._prepared = lru_cache(maxsize=1024)(self._prepare)
        self._lock = threading.RLock()
        self._process_id = os.getpid()
        self._complaint_block = self._memory.allocate(sizeof(c_int32), "complaint", on_host=True)
        #: A word in which a kernel can tell the host of bad input, and its address on the GPU.
        self.complaint = c_int32.from_buffer(self._complaint_block.bytes.data)
        self.complaint_address = self._complaint_block.address

    def lease(self, size: int) -> Lease:
        with self._in_use():
            return self.pool.lease(size)

    def release_idle(self) -> None:
        with self._in_use():
            self.pool.release_idle()

    def upload(self, address: int, pointer: int, size: int) -> None:
        with self._in_use():
            self._stream.upload(address, pointer, size)

    def download(self, pointer: int, address: int, size: int) -> None:
        with self._in_use():
            if self._notes:
                self._notes.downloading(address, size)
            self._stream.download(pointer, address, size)

    def measure(self, work: Callable[[], object]) -> int:
        """The nanoseconds of the kernels that `work` launches, from a start with a cold L2.

        A measurement within this one is an autotuner's trial, and does not count.
        """
        with self._in_use():
            # A write by the DMA engine takes its lines out of the L2.
            for address, size in () if self._notes else _joined(sorted(self.pool.ranges())):
                self._stream.copy(address, address, size)
        start, earlier_trials = self.busy_ns, self._measured_ns
        work()
        duration = self.busy_ns - start - (self._measured_ns - earlier_trials)
        self._measured_ns += duration
        return duration

    def load(self, code_object: bytes, name: str) -> Kernel:
        with self._in_use():
            self._note_code(code_object)
            module = Module(self._memory, code_objects_for(code_object, self.properties.target))
        return module[name]

    def launch(
        self,
        kernel: Kernel,
        groups: Sequence[int],
        group_size: int,
        lds: int,
        arguments: bytes,
        operator: str,
    ) -> None:
        """`arguments` are the kernel's explicit ones, laid out as it wants them."""
        with self._in_use():
            if self._notes:
                self.pool.take_back()
            packet, block, hostcalls = self._prepared(kernel, tuple(groups), group_size, lds)
            content = arguments + block[len(arguments) :]
            try:
                duration = self._stream.launch(packet, content, operator, hostcalls)
            except BaseException:
                # Waves that were stopped never give their packets back.
                vars(self).pop("_hostcalls", None)
                self._prepared.cache_clear()
                raise
            self.busy_ns += duration

    def _prepare(
        self, kernel: Kernel, groups: tuple[int, ...], group_size: int, lds: int
    ) -> tuple[DispatchPacket, bytes, Hostcalls | None]:
        """The packet, the block of arguments with only the hidden ones, and who serves calls."""
        shape, block = geometry(groups, group_size), ArgumentBlock(kernel, lds)
        hidden = [slot.value_kind for slot in filter(is_hidden, kernel._code.arguments or ())]
        packet = packet_for(kernel, shape, block.lds_size, self.properties.lds_size)
        hostcalls = self._hostcalls if "hidden_hostcall_buffer" in hidden else None
        served = {"hostcall_buffer": hostcalls.address} if hostcalls else {}
        block.add_hidden(shape, self._stream.queue_address, **served)
        return packet, bytes(block.content), hostcalls

    @cached_property
    def _hostcalls(self) -> Hostcalls:
        gpu = self.properties
        return Hostcalls(self._memory, gpu.compute_units * gpu.waves_per_compute_unit)

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        if os.getpid() != self._process_id:
            raise RuntimeError(
                "a forked child cannot use its parent's GPU; start it with the 'spawn' method"
            )
        with self._lock:
            yield


def _joined(ranges: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for address, size in ranges:
        if joined and sum(joined[-1]) == address:
            joined[-1] = joined[-1][0], joined[-1][1] + size
        else:
            joined.append((address, size))
    return joined
