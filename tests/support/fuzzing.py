"""Seeded rounds of random input. `make fuzz` runs many more of them than `make test`."""

import os
import random
import signal
import traceback
from collections import Counter
from contextlib import contextmanager

_SCALE = int(os.environ.get("WAVETANK_TEST_FUZZ_SCALE", "1"))
_SEED = os.environ.get("WAVETANK_TEST_FUZZ_SEED", "0")
_ENDLESS_CPU_SECONDS = 60


def outcomes(rounds, attempt):
    """Counts what `attempt(generator)` returns. Whatever it raises fails the test, once for each
    place in the code that raises it.
    """
    counts, errors = Counter(), {}
    for number in range(rounds * _SCALE):
        try:
            with _ending():
                counts[attempt(random.Random(f"{_SEED}/{number}"))] += 1
        except Exception as error:
            error.add_note(f"in round {number} of seed {_SEED}")
            place = traceback.extract_tb(error.__traceback__)[-1]
            errors.setdefault((place.filename, place.lineno), error)
    if errors:
        raise ExceptionGroup("random input has broken wavetank", list(errors.values()))
    print(dict(counts))
    return counts


@contextmanager
def _ending():
    def give_up(*_):
        raise TimeoutError("the round does not end")

    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, _ENDLESS_CPU_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def number(generator, bits, known=()):
    """One of `known`, next to one, small, at the edge of a power of two, or any."""
    choice = generator.randrange(0 if known else 4, 8)
    if choice < 3:
        value = generator.choice(known)
    elif choice == 3:
        value = generator.choice(known) + generator.choice([1, 4, 60, 4092, 4096, -1, -4])
    elif choice < 6:
        value = generator.choice([0, 0, 1, 1, 2, 4, 64, 4096, generator.randrange(256)])
    elif choice == 6:
        value = (1 << generator.randint(0, bits)) - generator.choice([0, 1, 1, 4, 4096])
    else:
        value = generator.getrandbits(bits)
    return value % (1 << bits)


def damaged(generator, content, known=(), places=None):
    """A copy in which up to three aligned numbers have been replaced."""
    copy = bytearray(content)
    for _ in range(generator.randint(1, 3)):
        size = generator.choice([1, 2, 4, 4, 8])
        start = generator.choice(places or range(len(copy))) // size * size
        size = min(size, len(copy) - start)
        copy[start : start + size] = number(generator, 8 * size, known).to_bytes(size, "little")
    return bytes(copy)
