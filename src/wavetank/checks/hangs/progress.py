"""Tells whether waves get on, by whether they ever come to a state that they have not been in."""

import ctypes
import time
from collections.abc import Sequence

from wavetank.checks.hangs.waves import HeldWave, groups_of
from wavetank.engine.execution import Execution
from wavetank.isa.apertures import is_in_lds

#: A loop is left for others at a few places only. A wave with more states than this gets on.
_MOST_STATES = 6
_LEAST_LOOKS = 3


class Progress:
    """For as long as no work-group begins or ends."""

    def __init__(self) -> None:
        self.gets_on = False
        #: The waves watch only their LDS, or nothing, so that nobody else can help them.
        self.is_sealed = False
        self._states: dict[int, set[int]] = {}
        self._still_since, self._looks = time.monotonic(), 0
        #: The waves that have not had a turn since then, with their counts of instructions.
        self._untried: dict[int, int] = {}

    def look(self, executions: Sequence[Execution]) -> float:
        """Return for how many seconds all waves have been running in vain."""
        waves = [wave for it in executions for group in groups_of(it) for wave in group]
        has_news = not waves
        for wave in waves:
            place = ctypes.addressof(wave.state)
            states, state = self._states.setdefault(place, set()), wave.fingerprint()
            has_news |= state not in states
            states.add(state)
            if len(states) > _MOST_STATES:
                self.gets_on = True
                return 0.0
            if self._untried.get(place, wave.state.instructions) != wave.state.instructions:
                del self._untried[place]
        spinning = [wave for wave in waves if not wave.is_at_barrier]
        self._looks += 1
        if has_news:
            self._still_since, self._looks = time.monotonic(), 0
            self._untried = {ctypes.addressof(it.state): it.state.instructions for it in spinning}
        if self._untried or self._looks < _LEAST_LOOKS:
            return 0.0
        self.is_sealed = all(map(_watches_only_lds, {it.pc: it for it in spinning}.values()))
        return time.monotonic() - self._still_since


def _watches_only_lds(wave: HeldWave) -> bool:
    addresses = [wave.address_of(load.instruction) for load in wave.loads()]
    return bool(addresses) and all(address and is_in_lds(address) for address in addresses)
