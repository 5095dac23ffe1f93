"""Turns what compiled code has seen into findings that a stranger can act on."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from wavetank.arithmetic import sign_extend
from wavetank.checks.allocations import Allocation, Call, Kind
from wavetank.checks.findings import Block, Finding, Party
from wavetank.checks.sites import Sites
from wavetank.checks.sources import callers_of, is_atomic_in_source, located
from wavetank.checks.state import (
    FIRST_VECTOR_BIT,
    UNKNOWN_LANE,
    Area,
    Counter,
    Deed,
    Entry,
    Origin,
    Sighting,
    Symptom,
)
from wavetank.checks.unwritten import Bytes, is_padding, unwritten_bytes
from wavetank.checks.work import Subject, Work
from wavetank.engine.launch import coordinates_of
from wavetank.isa.apertures import LDS_APERTURE, SCRATCH_BASE, SCRATCH_PITCH, is_in_lds
from wavetank.isa.disassembler import disassemble
from wavetank.isa.encodings import Encoding
from wavetank.isa.operands import VCC
from wavetank.isa.targets import WAVE_SIZE
from wavetank.plurals import counted

#: The runtime writes and reads around these, as it loads code and pins pages.
_RUNTIMES_BUSINESS = (Kind.VARIABLES, Kind.CONSTANTS, Kind.REGISTERED, Kind.RUNTIME)
_LONGEST_WAY = 4


def party_of_call(call: Call) -> Party:
    callers = callers_of(call)
    if isinstance(callers, str):
        return Party(call.function, caller=callers)
    return located(Party(call.function), callers)


def _as_copy(party: Party, subject: Subject, allocation: Allocation | None, write: bool) -> Party:
    """The runtime's work is put down to the last call that could have asked for it."""
    call = allocation and subject.copy_calls.get((allocation.number, write))
    if not call or party.kernel_index is not None:
        return party
    caller = party_of_call(call)
    return replace(caller, action=party.action, queue=party.queue, kernel=party.kernel)


def block_of(allocation: Allocation | None) -> Block | None:
    if allocation is None:
        return None
    made, freed = (it and party_of_call(it) for it in (allocation.origin, allocation.freed))
    return Block(allocation.kind.value, allocation.start, allocation.size, made, freed)


def _bytes(count: int) -> str:
    return counted(count, "byte")


def _verb(deed: int) -> str:
    return "read" if deed == Deed.READ else "atomic" if deed >= Deed.ATOMIC else "write"


def _relation(offset: int, size: int, room: int) -> str:
    if offset < 0:
        return f"at {_bytes(-offset)} before the start of"
    if offset < room:
        return f"reaches {_bytes(offset + size - room)} past the end of"
    if offset > room:
        return f"at {_bytes(offset - room)} past the end of"
    return "just past the end of"


def bad_access(
    subject: Subject, party: Party, address: int, size: int, *, by_runtime: bool = False
) -> Finding | None:
    """Of an access to global memory that is not within one live allocation."""
    allocation, access = subject.allocations.nearest(address), f"{party.action} of {_bytes(size)}"
    if allocation is None:
        kind, message = "wild-address", f"{access} at an address that is near no allocation"
    elif by_runtime and allocation.kind in _RUNTIMES_BUSINESS:
        return None
    elif allocation.freed and not allocation.distance(address):
        kind, offset = "use-after-free", address - allocation.start
        message = f"{access} at offset {offset:,} of an allocation that has been freed"
    else:
        relation = _relation(address - allocation.start, size, allocation.size)
        kind = "out-of-bounds"
        message = f"{access} {relation} an allocation of {_bytes(allocation.size)}"
    return Finding(kind, message, (party,), subject.id, address, block_of(allocation))


def way_into(subject: Subject, allocation: int) -> tuple[list[Party], Allocation | None]:
    """The stores and loads by which a never-written value came into an allocation, last first,
    and the allocation in which it began."""
    parties: list[Party] = []
    start = None
    while len(parties) < 2 * _LONGEST_WAY and allocation in subject.carried:
        store, load, place = subject.carried[allocation]
        if store in parties:
            break
        parties += store, load
        start = subject.allocations.holding(place)
        allocation = start.number if start else 0
    return [party for party in parties if party.kernel_index is not None], start


def unwritten_copy(
    subject: Subject, source: Allocation, offset: int, unwritten: Bytes, copier: Party
) -> Finding | None:
    """Of a copy to the host that has these never-written bytes, from `offset` on."""
    if is_padding(unwritten, offset):
        return None
    copier = _as_copy(copier, subject, source, False)
    first = offset + int(unwritten.argmax())
    way, start = way_into(subject, source.number)
    if way:
        message = f"a never-written value is stored at offset {first:,}, and copied to the host"
        parties, block = (*way, copier), block_of(start or source)
        return Finding(
            "uninitialized-output", message, parties, subject.id, source.start + first, block
        )
    count = _bytes(int(unwritten.sum()))
    message = f"the host is given {count} that nothing has written, the first at offset {first:,}"
    block = block_of(source)
    parties = (copier,)
    if block and block.allocated and not copier.location:
        parties += (block.allocated,)
    return Finding("uninitialized-copy", message, parties, subject.id, source.start + first, block)


class Describer:
    def __init__(self, sites: Sites, history: Mapping[int, Work]) -> None:
        self._sites, self._history = sites, history
        self._describers: dict[int, Callable[[Work, Sighting], Finding | None]] = {
            Symptom.BAD_ADDRESS: self._bad_address,
            Symptom.READ_ONLY: self._read_only,
            Symptom.RACE: self._race,
            Symptom.LEFT_BEFORE_BARRIER: self._barrier,
            Symptom.IDLE_BEFORE_BARRIER: self._barrier,
            Symptom.OTHER_BARRIER: self._barrier,
            Symptom.EARLY_REGISTER: self._early_register,
            Symptom.EARLY_LDS: self._early_lds,
            Symptom.UNWRITTEN_ADDRESS: self._unwritten_use,
            Symptom.UNWRITTEN_BRANCH: self._unwritten_use,
            Symptom.UNWRITTEN_OUTPUT: self._unwritten_output,
            Symptom.PARTLY_UNWRITTEN_OUTPUT: self._unwritten_output,
            Symptom.CARRIED: self._carried,
        }

    def describe(self, work: Work, sighting: Sighting) -> Finding | None:
        """None if, on a closer look, it is no error."""
        finding = self._describers[sighting.symptom](work, sighting)
        return finding and replace(finding, count=sighting.count)

    def _instruction(self, work: Work, site: int, action: str) -> Party:
        party = Party(action, kernel=work.kernel, kernel_index=work.number, queue=work.queue)
        if not site:
            return party
        pc, instruction, _ = self._sites[site]
        party = replace(party, instruction=disassemble(instruction), offset=pc - work.entry)
        return located(
            party, work.image.places(work.subject.code_objects, pc) if work.image else ()
        )

    def _party(self, entry: Entry, action: str, lane: int | None = None) -> Party:
        if (work := self._history.get(entry.serial)) is None:
            return Party(action, kernel="(one long before)")
        party = self._instruction(work, entry.site, action)
        if work.kernel is None:
            return party
        lane = entry.lane if lane is None else lane
        is_scalar = entry.site and self._sites[entry.site].instruction.encoding is Encoding.SMEM
        return replace(
            party,
            work_group=coordinates_of(entry.group, work.groups),
            wave=entry.wave,
            lane=lane if lane < WAVE_SIZE and not is_scalar else None,
        )

    def _bad_address(self, work: Work, sighting: Sighting) -> Finding | None:
        place, size, subject = sighting.place, sighting.size, work.subject
        party = self._party(sighting.own, _verb(sighting.own.deed))
        access = f"{party.action} of {_bytes(size)}"
        if is_in_lds(place):
            relation = _relation(_lds_offset(place), size, work.lds_size)
            message = f"{access} {relation} the work-group's {_bytes(work.lds_size)} of LDS"
            return Finding("lds-out-of-bounds", message, (party,), subject.id)
        if _in_scratch(place):
            relation = _relation(_scratch_offset(place), size, work.scratch_size)
            message = f"{access} {relation} the work-item's {_bytes(work.scratch_size)} of scratch"
            return Finding("scratch-out-of-bounds", message, (party,), subject.id)
        # It may have been allocated while the kernel ran.
        assert work.space
        ends = (subject.allocations.range_at(work.space, it)[0] for it in (place, place + size - 1))
        if not any(end.area & Area.FORBIDDEN for end in ends):
            return None
        return bad_access(subject, party, place, size, by_runtime=work.is_runtimes)

    def _read_only(self, work: Work, sighting: Sighting) -> Finding | None:
        allocation = work.subject.allocations.holding(sighting.place)
        if work.is_runtimes and allocation and allocation.kind in _RUNTIMES_BUSINESS:
            return None
        message = f"write of {_bytes(sighting.size)} to read-only memory"
        parties, block = (self._party(sighting.own, "write"),), block_of(allocation)
        return Finding("read-only-write", message, parties, work.subject.id, sighting.place, block)

    def _race(self, work: Work, sighting: Sighting) -> Finding | None:
        own, other, place = sighting.own, sighting.other, sighting.place
        lane = UNKNOWN_LANE
        if other.pitch:
            lane = other.lane + (place - other.base) % (1 << 32) // other.pitch
        first = self._party(own, _verb(own.deed))
        second = self._party(other, f"earlier {_verb(other.deed)}", lane)
        if _is_atomic(own, first) and _is_atomic(other, second):
            return None
        pair = f"nothing orders this {first.action} and an {second.action}"
        if is_in_lds(place):
            message = f"{pair} by another wave, at offset {_lds_offset(place):,} of the LDS"
            return Finding("lds-race", message, (first, second), work.subject.id)
        if (own.serial, own.group) == (other.serial, other.group) and _is_spare_load(first, second):
            return None
        allocation = work.subject.allocations.holding(place)
        first = _as_copy(first, work.subject, allocation, own.deed != Deed.READ)
        second = _as_copy(second, work.subject, allocation, other.deed != Deed.READ)
        if other.serial != own.serial:
            kind, by = "stream-race", "in another stream"
            if first.queue == second.queue:
                by = "by a launch that may overlap this one"
        else:
            kind = "global-race"
            by = "by another wave" if own.group == other.group else "by another work-group"
        where = f", at offset {place - allocation.start:,}" if allocation else ""
        message = f"{pair} {by}{where}"
        return Finding(kind, message, (first, second), work.subject.id, place, block_of(allocation))

    def _barrier(self, work: Work, sighting: Sighting) -> Finding | None:
        """The hardware allows all of this, and assembly may mean it. HIP and OpenCL do not."""
        waits = self._party(sighting.own, "waits")
        if sighting.symptom == Symptom.OTHER_BARRIER:
            other = self._party(sighting.other, "also waits")
            message = "waves of one work-group wait at different barriers"
            if not waits.file or waits.identity == other.identity:
                return None
        else:
            other = self._party(sighting.other, "has ended")
            message = "a wave of the work-group ends without reaching this barrier"
            if not waits.file and sighting.symptom == Symptom.IDLE_BEFORE_BARRIER:
                return None
        return Finding("divergent-barrier", message, (waits, other), work.subject.id)

    def _early_register(self, work: Work, sighting: Sighting) -> Finding:
        action = "overwrite" if sighting.own.deed else "use"
        parties = self._party(sighting.own, action), self._party(sighting.other, "load")
        name = _register_name(
            sighting.place, self._sites[sighting.own.site].context.first_accumulator
        )
        verb = "overwritten" if sighting.own.deed else "used"
        message = f"{name} is {verb} before an s_waitcnt {_counter(sighting)} covers its load"
        return Finding("missing-waitcnt", message, parties, work.subject.id)

    def _early_lds(self, work: Work, sighting: Sighting) -> Finding:
        parties = self._party(sighting.own, "read"), self._party(sighting.other, "write")
        message = (
            f"offset {_lds_offset(sighting.place):,} of the LDS is read before "
            f"an s_waitcnt {_counter(sighting)} covers its write"
        )
        if sighting.own.wave != sighting.other.wave:
            message += ", which the writer needs before the barrier"
        return Finding("missing-lds-waitcnt", message, parties, work.subject.id)

    def _load(self, work: Work, origin: Origin) -> tuple[Party, str]:
        """The load of a never-written value, and in words where it came from."""
        party, place = self._instruction(work, origin.site, "loaded"), origin.place
        if is_in_lds(place):
            return party, f"offset {_lds_offset(place):,} of the LDS"
        if _in_scratch(place):
            return party, f"offset {_scratch_offset(place):,} of scratch"
        allocation = work.subject.allocations.numbered(origin.allocation, place)
        if allocation is None:
            return party, "memory"
        return party, f"offset {place - allocation.start:,} of device memory"

    def _from_origin(self, work: Work, sighting: Sighting, kind: str, what: str) -> Finding:
        subject, origin = work.subject, sighting.origin
        load, source = self._load(work, origin)
        way, start = way_into(subject, origin.allocation)
        parties = self._party(sighting.own, "use"), load, *way
        block = block_of(start or subject.allocations.numbered(origin.allocation, origin.place))
        message = f"{what} a never-written value from {source}"
        return Finding(kind, message, parties, subject.id, allocation=block)

    def _unwritten_use(self, work: Work, sighting: Sighting) -> Finding:
        if sighting.symptom == Symptom.UNWRITTEN_ADDRESS:
            kind, what = "uninitialized-address", "an address depends on"
        else:
            kind, what = "uninitialized-branch", "a branch depends on"
        return self._from_origin(work, sighting, kind, what)

    def _unwritten_output(self, work: Work, sighting: Sighting) -> Finding | None:
        subject, origin = work.subject, sighting.origin
        if not work.is_runtimes:
            if sighting.symptom == Symptom.PARTLY_UNWRITTEN_OUTPUT:
                return None
            what = "memory that the host sees is given"
            return self._from_origin(work, sighting, "uninitialized-output", what)
        # The runtime copies with kernels too. Which bytes this one has is not known.
        source = subject.allocations.numbered(origin.allocation, origin.place)
        if not source or (defined := subject.allocations.shadow(source, "defined")) is None:
            return None
        assert work.space
        host = work.space.pointer(source.start, source.size) if source.host_writes else None
        if (unwritten := unwritten_bytes(defined, 0, source.size, host)) is None:
            return None
        return unwritten_copy(subject, source, 0, unwritten, self._party(sighting.own, "copy"))

    def _carried(self, work: Work, sighting: Sighting) -> None:
        carried, origin = work.subject.carried, sighting.origin
        # Where a value is worked on in place, the first store says more than the later ones.
        if origin.allocation != sighting.allocation or sighting.allocation not in carried:
            store, (load, _) = self._party(sighting.own, "stored"), self._load(work, origin)
            carried[sighting.allocation] = store, load, origin.place


def _is_atomic(entry: Entry, party: Party) -> bool:
    operation = "load" if entry.deed == Deed.READ else "store"
    return entry.deed >= Deed.COHERENT_WRITE or is_atomic_in_source(party, operation)


def _is_spare_load(one: Party, other: Party) -> bool:
    """Triton has all waves load a block that is smaller than their work-group, and one store it."""
    earlier, later = sorted((one, other), key=lambda party: party.offset or 0)
    is_triton = all((party.file or "").endswith(".py") for party in (one, other))
    return is_triton and earlier.action.endswith("read") and later.action.endswith("write")


def _in_scratch(place: int) -> bool:
    return SCRATCH_BASE <= place < LDS_APERTURE


def _lds_offset(place: int) -> int:
    return sign_extend(place - LDS_APERTURE, 32)


def _scratch_offset(place: int) -> int:
    return (place - SCRATCH_BASE) // SCRATCH_PITCH * 4 + place % 4


def _counter(sighting: Sighting) -> str:
    return "vmcnt" if sighting.detail == Counter.VECTOR_MEMORY else "lgkmcnt"


def _register_name(bit: int, first_accumulator: int) -> str:
    if bit < FIRST_VECTOR_BIT:
        return "vcc" if bit // 2 == VCC.slot // 2 else f"s{bit}"
    number = bit - FIRST_VECTOR_BIT
    return f"v{number}" if number < first_accumulator else f"a{number - first_accumulator}"
