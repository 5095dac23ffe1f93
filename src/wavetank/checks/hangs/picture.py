"""Says where the waves of running kernels are, and what they wait for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from wavetank.checks.findings import Finding, Party
from wavetank.checks.hangs.waves import HeldWave, groups_of
from wavetank.checks.polling import Located, instructions_from
from wavetank.checks.sources import Image, located
from wavetank.device.dispatcher import Dispatch
from wavetank.engine.launch import coordinates_of
from wavetank.isa.apertures import LDS_APERTURE, is_in_lds
from wavetank.isa.disassembler import disassemble
from wavetank.plurals import counted, plural

_MOST_PLACES = 8


def picture(
    dispatches: Sequence[Dispatch],
    code_objects: Iterable[bytes],
    kind: str,
    message: str,
    *,
    with_waves: bool,
) -> Finding:
    """The kernels must be held. A wave in a loop is shown at what it reads there."""
    parties: list[Party] = []
    notes, code_objects = [], list(code_objects)
    for dispatch in dispatches:
        execution = dispatch.execution
        groups = list(groups_of(execution)) if with_waves else []
        kernel = Party("runs", kernel=dispatch.kernel.name, kernel_index=dispatch.number)
        parties += list(_places(dispatch, kernel, groups, code_objects, kind == "hang")) or [kernel]
        total, ended = execution.group_count, execution.groups_finished
        note = f"{ended:,} of {total:,} work-groups have ended"
        if groups and (unstarted := total - ended - len(groups)) > 0:
            note += f", and {unstarted:,} have not begun"
            if len(groups) >= execution.launch.resident_groups:
                note += f", since the GPU holds only {execution.launch.resident_groups:,} at once"
        notes.append(note)
    return Finding(kind, message, tuple(parties), dispatches[0].origin.process.id, notes=notes)


def _places(
    dispatch: Dispatch,
    kernel: Party,
    groups: Sequence[list[HeldWave]],
    code_objects: Sequence[bytes],
    is_stuck: bool,
) -> Iterator[Party]:
    launch = dispatch.execution.launch
    image = Image.around(launch.space, launch.kernel_object)
    loads: dict[int, list[Located]] = {}
    by_place: defaultdict[int, list[tuple[HeldWave, list[HeldWave]]]] = defaultdict(list)
    for group in sorted(filter(None, groups), key=lambda waves: waves[0].state.group_index):
        for wave in group:
            if wave.pc not in loads:
                loads[wave.pc] = [] if wave.is_at_barrier else wave.loads()
            by_place[loads[wave.pc][0].pc if loads[wave.pc] else wave.pc].append((wave, group))
    ranked = sorted(by_place.items(), key=lambda it: (it[1][0][0].is_at_barrier, -len(it[1])))
    for pc, members in ranked[:_MOST_PLACES]:
        wave, group = members[0]
        here = next(instructions_from(launch.space, launch.target, pc, 1), None)
        action, reason = _activity(wave, group, here, is_stuck)
        others = f"and {counted(len(members) - 1, 'more wave')}" if members[1:] else ""
        party = replace(
            kernel,
            action=action,
            instruction=here and disassemble(here.instruction),
            offset=pc - dispatch.kernel.entry,
            work_group=coordinates_of(wave.state.group_index, launch.groups),
            wave=wave.state.index,
            details=tuple(filter(None, (others, reason))),
        )
        yield located(party, image.places(code_objects, pc) if image else ())


def _activity(
    wave: HeldWave, group: list[HeldWave], here: Located | None, is_stuck: bool
) -> tuple[str, str]:
    if wave.is_at_barrier:
        absent = [str(other.state.index) for other in group if not other.is_at_barrier]
        whom = f"for {plural(len(absent), 'wave')} {', '.join(absent)} of its work-group"
        return "waits", whom if absent else ""
    if here and "gws" in here.instruction.name:
        return "waits", "for other work-groups, at a global wave sync"
    if not (here and wave.loads() and (is_stuck or any(wave.state.polls))):
        return ("spins", "in a loop that changes nothing") if is_stuck else ("runs", "")
    if (address := wave.address_of(here.instruction)) is None:
        return "polls", ""
    where = f"offset {address - LDS_APERTURE:,} of the LDS"
    if not is_in_lds(address):
        mapping = wave.launch.space.find(address)
        where = f"{address:#x}" + (f" in {mapping.label}" if mapping and mapping.label else "")
    value = wave.dword_at(address)
    holding = "" if value is None else f", which holds {value:#x}"
    return "polls", f"for a change at {where}{holding}"
