"""Has the host fetch what the next visits will need, since the model's state overflows its caches.

Each stage follows the pointers that the stage before it fetched. Nothing here changes a result.
"""

from wavetank.ir.control import block, each_set_bit, when
from wavetank.ir.memory import View
from wavetank.ir.types import u64
from wavetank.ir.values import Value
from wavetank.timing.model import slots, vector_cache
from wavetank.timing.model.common import item, prefetch_lines
from wavetank.timing.state import ComputeUnit, TimedWave, Unit
from wavetank.timing.tape import TAPE_WORDS, WORD, Entry


def fetch_simd(simd: View) -> None:
    prefetch_lines(simd.address, 4)


def fetch_waves(model: View, simd: View) -> None:
    prefetch_lines(simd.compute_unit, 3)
    likely = slots.Slots(model, simd).soon_ready(model.now) | 1 << slots.number_of(simd.next)
    with each_set_bit(likely & simd.occupied.to(u64)) as number:
        wave, entry = _wave_and_entry(simd, number)
        prefetch_lines(wave.address, 4)
        prefetch_lines(entry.address, 2)


def fetch_for_unit(model: View, simd: View) -> None:
    needed = slots.unit_of(simd.next)
    with when((needed >= Unit.VECTOR_MEMORY) & slots.is_ready(simd.next)), block() as done:
        wave, entry = _wave_and_entry(simd, slots.number_of(simd.next))
        with when(needed == Unit.VECTOR_MEMORY):
            vector_cache.prepare(model, View(ComputeUnit, simd.compute_unit), entry)
            done.leave()
        prefetch_lines(wave.group, 4)
        with when(needed == Unit.FEED):
            prefetch_lines(wave.tape + wave.position.to(u64) % TAPE_WORDS * WORD, 6)
            prefetch_lines(wave.address_of("ring"), 5)


def _wave_and_entry(simd: View, number: Value) -> tuple[View, View]:
    wave = item(TimedWave, simd.waves, number)
    return wave, View(Entry, wave.address_of("ring", simd.element("cursors", number).to(u64)))
