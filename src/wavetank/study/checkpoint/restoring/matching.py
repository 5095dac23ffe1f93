"""Compares a restored run's launches with those before the checkpoint."""

from collections import defaultdict, deque
from collections.abc import Sequence

from wavetank.binary.reading import printable
from wavetank.engine.address_space import BadAddress, LocalMemory
from wavetank.study.checkpoint import records
from wavetank.study.checkpoint.file import size_of
from wavetank.study.checkpoint.following.pages import Pages, Span
from wavetank.study.checkpoint.records import PAGE, Earlier, Signature
from wavetank.study.machine.job import Job

_ASPECTS = {
    "code": "has different code",
    "grid": "has a different grid",
    "group": "has a different work-group size",
    "lds_size": "has a different size of LDS",
    "scratch_size": "has a different size of scratch",
    "kernel_object": "is loaded at a different address",
    "arguments": "has different arguments",
}


class Counterparts:
    """Finds a launch by its number, and one of the runtime's by its signature."""

    def __init__(self, launches: Sequence[Earlier]) -> None:
        self._places: defaultdict[int | Signature, deque[int]] = defaultdict(deque)
        for place, it in enumerate(launches, 1):
            self._places[it.signature if it.number is None else it.number].append(place)

    def take(self, number: int | None, signature: Signature) -> int:
        """Its place from 1, or 0 if there is none."""
        places = self._places.get(signature if number is None else number)
        return places.popleft() if places else 0


def difference(
    job: Job, signature: Signature, earlier: Earlier | None, names: Sequence[str], pages: Pages
) -> str | None:
    name = job.submission.kernel.name
    if earlier is None:
        return f"{name}, is not in it"
    if name != names[earlier.name]:
        return f"{name}, was {printable(names[earlier.name])} there"
    for field, words in _ASPECTS.items():
        if getattr(earlier.signature, field) not in (getattr(signature, field), b""):
            return f"{name}, {words}"
    for read in earlier.inputs:
        if not _is_as_recorded(pages, read):
            mapping = pages.space.find(read.address)
            label = mapping.label if mapping else "memory"
            return f"{name}, has different input in the {label} at {read.address:#x}"
    for fragment in earlier.fragments:
        if not _has_bytes(pages, fragment):
            return f"{name}, has different input at {fragment.address:#x}"
    return None


def can_be_served(earlier: Earlier, pages: Pages) -> bool:
    """Whether its effects can be given to memory as it is now, with its inputs as recorded."""
    if earlier.obstacle or not all(free_span(pages, result) for result in earlier.outputs):
        return False
    for read in earlier.inputs:
        spans = pages.spans(read.address, read.count * PAGE)
        if any(span.area.writers[span.pages].any() for span in spans):
            return False
    for change in earlier.changes:
        span = _one_span(pages, change.address, size_of(change.content))
        if not span or not isinstance(span.area.mapping.backing, LocalMemory):
            return False
    return True


def free_span(pages: Pages, result: records.Pages) -> Span | None:
    """A result's pages, if they are private and no running launch uses them."""
    span = _one_span(pages, result.address, result.count * PAGE)
    return span if span and span.is_private and not span.area.users[span.pages].any() else None


def holds(span: Span, digest: bytes) -> bool:
    return not span.area.owed[span.pages].any() and span.digest() == digest


def _is_as_recorded(pages: Pages, read: records.Pages) -> bool:
    if not read.writer:
        span = _one_span(pages, read.address, read.count * PAGE)
        return span is not None and holds(span, read.digest)
    spans = list(pages.spans(read.address, read.count * PAGE))
    is_mapped = sum(span.length for span in spans) == read.count
    return is_mapped and all((it.area.writer[it.pages] == read.writer).all() for it in spans)


def _has_bytes(pages: Pages, fragment: records.Patch) -> bool:
    try:
        return pages.space.read(fragment.address, size_of(fragment.content)) == fragment.content
    except BadAddress:
        return False


def _one_span(pages: Pages, address: int, size: int) -> Span | None:
    span = next(pages.spans(address, size), None)
    return span if span and span.address + span.length * PAGE >= address + size else None
