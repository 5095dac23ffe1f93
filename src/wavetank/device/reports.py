"""The short report that says where a fault happened."""

from collections.abc import Collection

from wavetank.device.dispatcher import Dispatch
from wavetank.device.failures import Cause, Failure
from wavetank.device.kernels import Kernel
from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.faults import Fault, FaultKind

_KINDS = {
    FaultKind.MEMORY: (Cause.MEMORY, "memory fault"),
    FaultKind.READ_ONLY: (Cause.READ_ONLY, "write to read-only memory"),
    FaultKind.ILLEGAL_INSTRUCTION: (Cause.ILLEGAL_INSTRUCTION, "illegal instruction"),
    FaultKind.TRAP: (Cause.TRAP, "trap"),
    FaultKind.UNSUPPORTED: (Cause.UNSUPPORTED, "unsupported instruction"),
    FaultKind.INTERNAL: (Cause.INTERNAL, "internal error of wavetank"),
}


def wave_failure(dispatch: Dispatch) -> Failure:
    """Describe the fault that ended a kernel."""
    fault = dispatch.execution.fault
    assert fault is not None
    cause, title = _KINDS[fault.kind]
    lane = "" if fault.lane is None else f", lane {fault.lane}"
    rows = {
        "work-group": f"{fault.group}, wave {fault.wave}{lane}",
        "instruction": _instruction(fault, dispatch.kernel),
    }
    address = fault.address if cause in (Cause.MEMORY, Cause.READ_ONLY) else None
    if address is not None:
        rows |= _access(dispatch.origin.process.space, address, fault.write)
    if fault.detail:
        rows["cause"] = fault.detail
    kernel = kernel_title(dispatch.number, dispatch.kernel.name)
    report = layout(f"{title} in {kernel}", rows.items())
    return Failure(cause, report, address, fault.write, fault)


def access_failure(space: AddressSpace, error: BadAddress, consumer: str) -> Failure:
    """Describe a bad address that a packet gave to `consumer`."""
    mapping = space.find(error.address)
    read_only = error.write and mapping is not None and not mapping.writable
    cause, title = _KINDS[FaultKind.READ_ONLY if read_only else FaultKind.MEMORY]
    report = layout(f"{title} in {consumer}", _access(space, error.address, error.write).items())
    return Failure(cause, report, error.address, error.write)


def kernel_title(number: int | None, name: str) -> str:
    return f"the runtime's kernel {name}" if number is None else f"kernel {number}, {name}"


def from_entry(distance: int) -> str:
    return f"entry {'-' if distance < 0 else '+'} {abs(distance):#x}"


def _instruction(fault: Fault, kernel: Kernel) -> str:
    place = f"at {fault.pc:#x} ({from_entry(fault.pc - kernel.entry)})"
    return f"{fault.instruction} {place}".lstrip()


def _access(space: AddressSpace, address: int, write: bool) -> dict[str, str]:
    rows = {"address": f"{address:#x} ({'write' if write else 'read'})"}
    mapping = space.nearest(address)
    if mapping is None:
        return rows
    offset = address - mapping.address
    if offset < 0:
        relation = f"{-offset:,} bytes before its start"
    elif offset == mapping.size:
        relation = "just past its end"
    elif offset > mapping.size:
        relation = f"{offset - mapping.size:,} bytes past its end"
    else:
        relation = f"{offset:,} bytes into it"
    allocation = f"{mapping.label or 'memory'} at {mapping.address:#x}, {mapping.size:,} bytes"
    return rows | {"nearest allocation": f"{allocation}; the address is {relation}"}


def layout(heading: str, rows: Collection[tuple[str, str]]) -> str:
    width = max((len(name) for name, _ in rows), default=0)
    return "\n".join([heading, *(f"  {name:{width}}  {text}" for name, text in rows)])
