"""Flaws that a kernel's counters show. Each function says what to do, or None if it sees none."""

from collections.abc import Callable

from wavetank.isa.targets import WAVE_SIZE
from wavetank.plurals import counted
from wavetank.results.report.analysis import blame
from wavetank.results.report.analysis.usage import Usage
from wavetank.results.report.reading.listing import Site
from wavetank.results.units import amount, count, percent, ratio
from wavetank.timing.instructions import Kind
from wavetank.timing.state import SECTOR

Hint = Callable[[Usage], str | None]

#: A flaw that concerns less of the time, or of the requests, is not worth a reader's attention.
_NOTABLE = 0.1
#: The instructions that can reach scratch memory.
_SCRATCH = ("scratch_", "buffer_", "flat_")
PADDING = (
    "Pad the LDS array's rows by one element, or change its index, so that neighbouring "
    "work-items use different banks."
)
_ROOM = {
    "VGPRs": "Use fewer vector registers, or set __launch_bounds__",
    "SGPRs": "Use fewer scalar registers",
    "LDS": "Use less LDS in a work-group",
    "barriers": "Make the work-groups larger",
}


def oversubscribed(usage: Usage) -> str | None:
    evicted = usage.calls.total("evicted_bytes")
    if evicted <= _NOTABLE * usage.calls.total("migrated_bytes"):
        return None
    return (
        f"Work on a part of the data at a time. It does not fit into the GPU's memory, and "
        f"{amount(evicted, 'B')} had to be evicted."
    )


def scattered(usage: Usage) -> str | None:
    line = usage.gpu.l1.line_size

    def needed(site: Site) -> float:
        size = line if site.kind is Kind.VECTOR_LOAD else min(line, SECTOR)
        return max(site["active_lanes"] * site.width / size, site["executions"])

    def excess(site: Site) -> float:
        """Short rows of a tile, and rows that are not aligned, cost up to twice the least."""
        is_plain = site.kind in (Kind.VECTOR_LOAD, Kind.VECTOR_STORE)
        return max(site["coalesced_requests"] - 2 * needed(site), 0) if is_plain else 0

    listing = usage.listing
    if listing.total(excess) <= 2 * _NOTABLE * listing.total(blame.L1_REQUESTS.measure):
        return None
    culprit = blame.culprits(listing, blame.Blame("", excess))[0]
    site, times = culprit.site, culprit.site["executions"]
    return (
        f"Let neighbouring work-items use neighbouring addresses. The accesses of {culprit.label} "
        f"are scattered: a wave makes {counted(site['coalesced_requests'] / times, 'request')} "
        f"where {count(needed(site) / times)} would hold its data."
    )


def reread(usage: Usage) -> str | None:
    calls, traffic = usage.calls, usage.traffic
    asked, fetched = traffic["L1"].sum(), traffic["fabric"].sum() + traffic["host link"].sum()
    loads = ratio(calls.total("vmem_read_instructions"), calls.total("waves"))
    if calls.total("lds_instructions") or loads < 16 or asked < 8 * fetched or scattered(usage):
        return None
    if calls.total("waves") < 2 * calls.total("groups"):
        return None
    return (
        "If a work-group's items read the same data, load it once into a tile in LDS. Each wave "
        f"makes {counted(loads, 'load')}, and the caches serve {amount(asked, 'B')} for "
        f"{amount(fetched, 'B')} that they fetch."
    )


def conflicted(usage: Usage) -> str | None:
    calls = usage.calls
    lost = ratio(calls.total("lds_bank_conflict_cycles"), calls.total("lds_busy_cycles"))
    if lost * usage.of_time(usage.busy["LDS"]) < _NOTABLE:
        return None
    found = blame.culprits(usage.listing, blame.CONFLICTS)
    where = f", most of all in {found[0].label}" if found else ""
    return f"{PADDING} Conflicts take {percent(lost)} of the LDS's cycles{where}."


def spilled(usage: Usage) -> str | None:
    size, listing = usage.calls["scratch_bytes"].max(), usage.listing
    requests = blame.L1_REQUESTS.measure
    private = listing.total(lambda it: requests(it) * it.instruction.name.startswith(_SCRATCH))
    if not size or private < _NOTABLE * listing.total(requests):
        return None
    return (
        f"Keep private data in registers. Each work-item has {counted(size, 'byte')} of scratch "
        "memory, for spills, for arrays with a variable index or for calls."
    )


def small_grid(usage: Usage) -> str | None:
    calls, units = usage.calls, usage.gpu.cu.count
    groups = calls["groups"][calls.longest]
    if groups >= units * (1 - _NOTABLE):
        return None
    return (
        f"Launch more work-groups. The grid has {count(groups)}, which leaves "
        f"{count(units - groups)} of {count(units)} compute units idle."
    )


def few_waves(usage: Usage) -> str | None:
    calls, cu, row = usage.calls, usage.gpu.cu, usage.calls.longest
    slots, held = cu.simds * cu.waves_per_simd, calls["occupancy_waves"][row]
    given = calls["waves"][row] / cu.count
    if min(held, given) > slots / 2 or small_grid(usage):
        return None
    if given < held:
        return (
            f"Spread the work over more waves. The grid gives a compute unit {given:.1f}, and it "
            f"can hold {count(held)}."
        )
    return (
        f"{_ROOM.get(calls.text('occupancy_limiter', row), 'Change the size of a work-group')}. "
        f"A compute unit holds only {count(held)} of {slots} waves, too few to hide a wait."
    )


def uneven(usage: Usage) -> str | None:
    running = usage.cycles - usage.command_cycles
    filled = ratio(usage.calls.total("wave_cycles"), float((usage.resident_waves * running).sum()))
    if filled > 0.4 or usage.of_time(usage.busy["dispatcher"]) > 0.4:
        return None
    return (
        f"Even out the work. On average only {percent(filled)} of the waves that could be running "
        "are, because some end long before others."
    )


def divergent(usage: Usage) -> str | None:
    calls = usage.calls
    active = ratio(calls.total("valu_active_lanes"), WAVE_SIZE * calls.total("valu_instructions"))
    if active > 0.6 or usage.of_time(usage.busy["vector ALU"]) < 2 * _NOTABLE:
        return None
    return (
        f"Fill the waves, and let a wave's work-items take the same path. Only {percent(active)} "
        "of the lanes are active in vector instructions."
    )


#: These are worth saying whatever the bound is.
ALWAYS: tuple[Hint, ...] = (scattered, conflicted, spilled, divergent)
