"""The caches' contents, on their way into and out of a checkpoint."""

from collections.abc import Sequence

from wavetank.engine.address_space import AddressSpace
from wavetank.study.checkpoint import records
from wavetank.study.checkpoint.file import Checkpoint, Writer
from wavetank.study.machine.history import History
from wavetank.study.machine.rig import Rig
from wavetank.timing.gpu import TimedGpu
from wavetank.timing.physical import Place
from wavetank.timing.saved_state import (
    SavedCache,
    SavedModel,
    load_model,
    load_placement,
    save_model,
)
from wavetank.timing.warmth import Access, Footprint, Use, warm


def store_footprints(history: History) -> list[records.Footprint]:
    return [
        records.Footprint([records.Use(records.Place(*at), *rest) for at, *rest in uses], groups)
        for uses, groups in history.footprints()
    ]


def store_model(model: TimedGpu, spaces: Sequence[AddressSpace], writer: Writer) -> records.Model:
    saved = save_model(model, spaces)
    caches = {
        name: records.Cache(cache.shape, cache.accesses, writer.add(cache.content))
        for name, cache in saved.caches.items()
    }
    placed = [[(records.Place(*at), physical) for at, physical in each] for each in saved.placed]
    rest = saved.used, saved.next_simds, saved.candidates, saved.saved_sectors
    return records.Model(caches, saved.l2_is_stale, placed, *rest)


def load_caches(checkpoint: Checkpoint, rig: Rig, spaces: Sequence[AddressSpace]) -> None:
    """A cache gets the very lines that it had or, if its shape differs, what was touched lately."""
    index = checkpoint.index
    known = list(zip(spaces, index.recording.spaces, index.footprints, strict=False))
    for gpu in sorted({stored.gpu for _, stored, _ in known if stored.gpu < len(rig.gpus)}):
        model = rig.runner.model(gpu)
        saved = _model(checkpoint, index.models[gpu]) if gpu in index.models else None
        if saved:
            load_placement(model, spaces, saved)
        for space, stored, footprints in known:
            if stored.gpu == gpu:
                warm(model, space, list(map(_footprint, footprints)))
        if saved:
            load_model(model, saved)


def _place(place: records.Place) -> Place:
    return Place(place.address, place.size, place.home)


def _footprint(stored: records.Footprint) -> Footprint:
    uses = (Use(_place(it.place), it.start, it.end, Access(it.access)) for it in stored.uses)
    return Footprint(tuple(uses), stored.groups)


def _model(checkpoint: Checkpoint, stored: records.Model) -> SavedModel:
    caches = {
        name: SavedCache(cache.shape, cache.accesses, checkpoint.read(cache.content))
        for name, cache in stored.caches.items()
    }
    placed = [[(_place(at), physical) for at, physical in each] for each in stored.placed]
    rest = stored.used, stored.next_simds, stored.candidates, stored.saved_sectors
    return SavedModel(caches, stored.l2_is_stale, placed, *rest)
