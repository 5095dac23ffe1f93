"""What a checked process tells the driver of its allocations, and of what it has waited for."""

import contextlib
import ctypes
import os
from dataclasses import replace

from wavetank.checks.allocations import Allocation, Call, Kind
from wavetank.checks.checker import Checker
from wavetank.checks.describing import bad_access, block_of, party_of_call
from wavetank.checks.findings import Finding
from wavetank.checks.options import Check
from wavetank.checks.work import Subject
from wavetank.device.aql_packets import AmdSignal
from wavetank.driver import calls, linux
from wavetank.driver.protocol import Note, NoteDetails, Stock
from wavetank.driver.session import Session

_KINDS = {
    Stock.DEVICE: Kind.DEVICE,
    Stock.TENSOR: Kind.DEVICE,
    Stock.HOST: Kind.HOST,
    Stock.MANAGED: Kind.MANAGED,
    Stock.REGISTERED: Kind.REGISTERED,
    Stock.RUNTIME: Kind.RUNTIME,
    Stock.HSA: Kind.DEVICE,
    Stock.OPENCL: Kind.SHARED,
}
_COPIED = (Kind.DEVICE, Kind.SHARED, Kind.HOST, Kind.MANAGED)
_HIP_FREES = ("hipFree", "hipHostFree", "hipFreeHost")


def _call_in(request: calls.Call, *, are_lines: bool) -> Call:
    function, *lines = os.fsdecode(bytes(request.payload[ctypes.sizeof(NoteDetails) :])).split("\n")
    callers = (line.partition(" ") for line in lines)
    return Call(function, [(path, int(n, 0)) for n, _, path in callers if path], are_lines)


def take_note(checker: Checker, session: Session, request: calls.Call) -> None:
    subject, address = checker.subject(session.pid), request.request.address
    match request.request.command:
        case Note.SAW_SIGNAL:
            subject.order.host_sees_signal(address + AmdSignal.value.offset)
        case Note.SAW_EVERYTHING:
            subject.order.host_sees(subject.order.everything)
        case Note.ALWAYS_WAITS:
            subject.order.is_serial = True
        case Note.SHARED if allocation := subject.allocations.holding(address):
            subject.allocations.define(allocation)
        case Note.ALLOCATED | Note.FREED | Note.RELEASED | Note.FREE_REFUSED | Note.COPYING:
            details = request.view(NoteDetails)
            call = _call_in(request, are_lines=details.stock == Stock.TENSOR)
            _take_call(checker, session, request, details, call)


def _take_call(
    checker: Checker, session: Session, request: calls.Call, details: NoteDetails, call: Call
) -> None:
    subject = checker.subject(session.pid)
    address, size = request.request.address, request.request.size
    match request.request.command:
        case Note.ALLOCATED:
            subject.allocations.add(_allocation(checker, session, address, size, details, call))
        case Note.FREED if _was_freed_by_hip(subject.allocations.holding(address), call):
            _report_second_free(checker, subject, address, call)
        case Note.FREED | Note.RELEASED:
            if allocation := subject.allocations.holding(address):
                subject.carried.pop(allocation.number, None)
                for write in (False, True):
                    subject.copy_calls.pop((allocation.number, write), None)
            subject.allocations.free(
                address, call, released=request.request.command == Note.RELEASED
            )
        case Note.FREE_REFUSED:
            _report_second_free(checker, subject, address, call)
        case Note.COPYING:
            for end, action in ((details.source, "read"), (address, "write")):
                _check_copy_call(checker, session, end, size, call, action)


def _was_freed_by_hip(allocation: Allocation | None, call: Call) -> bool:
    """Some versions of HIP let a second free pass. ROCr's own free is a part of the first, and
    what a stream has freed may be given out again unseen."""
    calls = call, allocation and allocation.freed
    return all(each and each.function in _HIP_FREES for each in calls)


def _report_second_free(checker: Checker, subject: Subject, address: int, call: Call) -> None:
    freed = subject.allocations.holding(address)
    if Check.MEMORY in checker.checking and freed and freed.freed and freed.start == address:
        message, parties = "an allocation is freed a second time", (party_of_call(call),)
        checker.ledger.add(
            Finding("double-free", message, parties, subject.id, address, block_of(freed))
        )


def _check_copy_call(
    checker: Checker, session: Session, address: int, size: int, call: Call, action: str
) -> None:
    """HIP refuses some bad copies, and takes a freed address for the host's."""
    subject = checker.subject(session.pid)
    allocation = subject.allocations.holding(address)
    if allocation is None or allocation.is_released or allocation.kind not in _COPIED:
        return
    subject.copy_calls[allocation.number, action == "write"] = call
    if Check.MEMORY in checker.checking and (allocation.freed or address + size > allocation.end):
        party = replace(party_of_call(call), action=action)
        if finding := bad_access(subject, party, address, size):
            checker.ledger.add(finding)


def _allocation(
    checker: Checker, session: Session, address: int, size: int, details: NoteDetails, call: Call
) -> Allocation:
    kind, end = calls.look_up(_KINDS, details.stock), address + max(details.room, size)
    room = range(address, end)
    if details.stock != Stock.TENSOR:
        start = address & -linux.PAGE_SIZE if kind is Kind.REGISTERED else address
        room = range(start, linux.round_up_to_page(end))
    if kind is Kind.REGISTERED and session.tables.xnack:
        room = range(0)
    spaces = [space for space in session.tables.spaces if space.find(address)]
    mapping = spaces[0].find(address) if spaces else None
    if details.stock in (Stock.HSA, Stock.OPENCL) and (not mapping or mapping.home is None):
        kind = Kind.HOST if details.stock == Stock.HSA else Kind.RUNTIME
    allocation = Allocation(address, size, kind, call, room)
    may_be_written = kind is Kind.DEVICE and details.stock != Stock.TENSOR
    pointer = spaces[0].pointer(address, size) if spaces else None
    if Check.INIT in checker.checking and may_be_written and pointer:
        _zero(pointer, size)
        allocation.host_writes = True
    return allocation


def _zero(pointer: int, size: int) -> None:
    """Whole pages are given back, so that memory which is never used costs nothing."""
    first, last = linux.round_up_to_page(pointer), (pointer + size) & -linux.PAGE_SIZE
    if first < last:
        with contextlib.suppress(OSError):  # Only a shared mapping can give them back.
            linux.discard(first, last - first)
            ctypes.memset(pointer, 0, first - pointer)
            pointer, size = last, pointer + size - last
    ctypes.memset(pointer, 0, size)
