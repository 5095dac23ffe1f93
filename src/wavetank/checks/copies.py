"""Checks what the DMA engines read and write."""

import ctypes
from collections.abc import Iterator
from ctypes import addressof, c_uint64, c_void_p

from wavetank.checks.allocations import Allocation, is_on_host
from wavetank.checks.describing import bad_access, unwritten_copy
from wavetank.checks.findings import Finding, Party
from wavetank.checks.options import Check, Checking
from wavetank.checks.routines.visits import visit_copy
from wavetank.checks.state import Area, GroupShadow, WaveShadow
from wavetank.checks.unwritten import set_unwritten, unwritten_bytes
from wavetank.checks.work import Work
from wavetank.checks.workers import CheckWorker
from wavetank.device.sdma_queue import Transfer

_VISIT = ctypes.CFUNCTYPE(ctypes.c_uint32, c_void_p, c_void_p, c_uint64, c_uint64, c_uint64)


class CopyChecker:
    """To the race check, a copy is a wave of its own launch."""

    def __init__(self, checking: Checking, worker: CheckWorker) -> None:
        self._checking, self._worker = checking, worker
        self._group, self._wave = GroupShadow(), WaveShadow()
        self._wave.group, self._wave.worker = addressof(self._group), worker.address
        self._wave.site = worker.state.sites
        worker.state.spill = addressof(worker.state.spills)
        if Check.RACE in checking:
            self._visit = _VISIT(worker.state.routines[visit_copy.number])

    def check(self, work: Work, piece: Transfer) -> Iterator[Finding | None]:
        """Before bytes that follow each other are moved. Races are left in the worker."""
        assert work.space
        ends: list[Allocation | None] = []
        for address, write in ((piece.source, False), (piece.destination, True)):
            if address is None:
                ends.append(None)
                continue
            range, _kept = work.subject.allocations.range_at(work.space, address)
            inside = address + piece.size <= range.start + range.size
            allocation = work.subject.allocations.numbered(range.allocation, address)
            ends.append(allocation if inside else None)
            if Check.MEMORY in self._checking and (
                range.area & Area.FORBIDDEN or (allocation and not inside)
            ):
                party = Party("write" if write else "read", queue=work.queue)
                yield bad_access(work.subject, party, address, piece.size, by_runtime=True)
            if inside and range.writes:
                self._worker.take_up(work)
                offset = address - range.start
                self._visit(addressof(self._wave), addressof(range), offset, piece.size, write)
        if Check.INIT in self._checking:
            yield self._carry(work, piece, *ends)

    def _carry(
        self, work: Work, piece: Transfer, source: Allocation | None, destination: Allocation | None
    ) -> Finding | None:
        assert work.space
        subject, unwritten = work.subject, None
        offset = piece.source - source.start if source and piece.source else 0
        if source and (defined := subject.allocations.shadow(source, "defined")) is not None:
            host = work.space.pointer(source.start, source.size) if source.host_writes else None
            unwritten = unwritten_bytes(defined, offset, piece.size, host)
        copier = Party("copy", queue=work.queue)
        if (
            destination
            and (defined := subject.allocations.shadow(destination, "defined")) is not None
        ):
            set_unwritten(defined, piece.destination - destination.start, piece.size, unwritten)
            if unwritten is not None and source and source is not destination:
                subject.carried[destination.number] = copier, copier, source.start
        mapping = work.space.find(piece.destination)
        if unwritten is not None and source and mapping and is_on_host(destination, mapping):
            return unwritten_copy(subject, source, offset, unwritten, copier)
        return None
