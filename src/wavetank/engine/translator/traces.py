"""Cuts a stretch of code into traces and those into strips, and makes a module of each trace."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from wavetank.engine.handlers.frame import Frame, build_handler
from wavetank.engine.translator.site import Misfit, Site, SiteFrame
from wavetank.engine.translator.strip import Strip
from wavetank.engine.translator.wave import LoneWave, StripWave
from wavetank.isa.decoder import decode
from wavetank.isa.operands import Context
from wavetank.isa.registry import nothing
from wavetank.isa.semantics import SCALAR_ENCODINGS, bind

#: In instructions. A longer strip keeps more values waiting than it saves loads and stores.
_LONGEST_STRIP = 96


class _Plan(NamedTuple):
    """A strip that has been tried out."""

    sites: Sequence[Site]
    #: The vector registers whose earlier values it reads.
    inputs: Collection[int]
    #: Its last instruction may go elsewhere, or ends the wave.
    leaves: bool
    ends: bool


def traces_of(code: bytes, context: Context, shortest: int) -> Iterator[tuple[int, str]]:
    """The offset and the module of each trace that has at least `shortest` instructions."""
    sites, plans = list(_sites_of(code, context)), list[_Plan]()
    while sites:
        plan = _plan(sites[:_LONGEST_STRIP])
        plans += [plan] * bool(plan.sites)
        sites = sites[len(plan.sites) or 1 :]
        if plan.leaves or not plan.sites or not sites:
            if sum(len(each.sites) for each in plans) >= shortest:
                yield plans[0].sites[0].offset, build_handler(partial(_emit_trace, plans))
            plans = []


def _sites_of(code: bytes, context: Context) -> Iterator[Site]:
    offset = number = 0
    while offset < len(code):
        instruction = decode(context.target, code, offset)
        form, slots = bind(instruction, context)
        is_scalar = instruction.encoding in SCALAR_ENCODINGS or form.function is nothing
        yield Site(offset, number, instruction.size, is_scalar, form, slots)
        offset, number = offset + instruction.size, number + 1


def _plan(sites: Sequence[Site]) -> _Plan:
    """The longest strip that begins with these instructions. It may be empty."""
    plans = [_Plan((), (), leaves=False, ends=False)]

    def attempt(trace: Frame) -> None:
        strip = Strip(trace)
        for count, site in enumerate(sites, start=1):
            lone = _emit(trace, sites[0], site, strip)
            leaves, ends = (lone.may_leave, lone.has_ended) if lone else (False, False)
            plans.append(_Plan(sites[:count], set(strip.inputs), leaves, ends))
            if leaves:
                break

    with suppress(Misfit):
        build_handler(attempt)
    return plans[-1]


def _emit(trace: Frame, first: Site, site: Site, strip: Strip) -> LoneWave | None:
    if not site.is_scalar:
        strip.open()
        site.form.emit(StripWave(SiteFrame(trace, first, site), strip))
    elif strip.is_open:
        with strip.before_loop():
            site.form.emit(StripWave(SiteFrame(trace, first, site), strip))
    else:
        site.form.emit(lone := LoneWave(SiteFrame(trace, first, site)))
        return lone
    return None


def _emit_trace(plans: Sequence[_Plan], trace: Frame) -> None:
    first = plans[0].sites[0]
    for index, plan in enumerate(plans, start=1):
        strip = Strip(trace)
        for site in plan.sites:
            _emit(trace, first, site, strip)
        later_inputs = {number for later in plans[index:] for number in later.inputs}
        strip.close(later_inputs if plans[-1].ends else None)
    last = SiteFrame(trace, first, plans[-1].sites[-1])
    last.run(last.next_record)
