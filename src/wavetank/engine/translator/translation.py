"""Does a job: decodes its block and the code around it, and compiles the traces."""

import functools
from collections.abc import Iterable

from wavetank.engine.code_cache import machine_code
from wavetank.engine.compiler import compile_module
from wavetank.engine.linker import Image
from wavetank.engine.translator.jobs import Job, Surroundings, Traces
from wavetank.engine.translator.liveness import Liveness
from wavetank.engine.translator.scattered import ROUTES
from wavetank.engine.translator.site import Site
from wavetank.engine.translator.traces import traces_of
from wavetank.isa.decoder import LONGEST_INSTRUCTION, IllegalInstruction
from wavetank.isa.operands import Context
from wavetank.isa.stops import UnsupportedInstruction
from wavetank.isa.targets import TARGETS


def translate(job: Job, around: Surroundings) -> Traces:
    """The result goes into the cache too."""
    context = Context(TARGETS[job.target], job.mode, job.first_accumulator)
    before, after = around.code[: around.start], around.code[around.start + len(job.code) :]
    around = Surroundings(before + job.code + after, around.start)

    def site_at(offset: int) -> Site | None:
        try:
            return Site.at(offset, around.read(offset, LONGEST_INSTRUCTION), context)
        except (IllegalInstruction, UnsupportedInstruction):
            return None

    block = [Site.at(0, job.code, context)]
    while (end := block[-1].end) < len(job.code):
        block.append(Site.at(end, job.code[end:], context))
    liveness = Liveness(site_at)
    modules = traces_of(block, liveness, dict(job.strides), job.shortest)
    images = [(offset, compile_module(text)) for offset, text in modules]
    called = {name for _, image in images for _, name in Image.unpacked(image).calls}
    routines = {name: _routine(name) for name in sorted(called & ROUTES.keys())}
    sites = liveness.sites.values()
    spans = _spans(site for site in sites if site.offset < 0 or site.end > len(job.code))
    read = tuple((it.start, around.read(it.start, len(it))) for it in spans)
    job.store(traces := Traces(images, routines, read))
    return traces


@functools.cache
def _routine(name: str) -> bytes:
    return machine_code(ROUTES[name].module(), "routines")


def _spans(sites: Iterable[Site]) -> list[range]:
    """The fewest ranges of offsets that hold just these instructions."""
    spans: list[range] = []
    for site in sorted(sites, key=lambda site: site.offset):
        if spans and site.offset <= spans[-1].stop:
            spans[-1] = range(spans[-1].start, max(spans[-1].stop, site.end))
        else:
            spans.append(range(site.offset, site.end))
    return spans
