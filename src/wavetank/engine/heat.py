"""Finds a program's hot code, and puts traces in place of its handlers.

A record where a block begins, or where a branch leads, is a head, and counts the waves that come
by. Its own handler waits in `step`. After a few waves its accesses are sampled and the cache is
asked for traces. After many that is done again, and then the translator is asked.
"""

from __future__ import annotations

import os
import weakref
from bisect import bisect_right, insort
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from operator import attrgetter
from threading import RLock

from wavetank.engine.address_space import AddressSpace
from wavetank.engine.blocks import Block
from wavetank.engine.native import load_code
from wavetank.engine.routines.control import counting_routine, undecoded_routine
from wavetank.engine.state import Record
from wavetank.engine.strides import Sampling, gauge_of
from wavetank.engine.translator.jobs import Job, Traces
from wavetank.errors import UsageError
from wavetank.isa.decoder import decode
from wavetank.isa.encodings import Encoding
from wavetank.isa.targets import Target

_VARIABLE = "WAVETANK_TRANSLATE"
#: In waves.
_WARM, _SAMPLED, _HOT = 128, 128, 8000
#: A lone instruction gains nothing, unless it is an access.
_SHORTEST_TRACE = 2
_ACCESSES = (Encoding.DS, Encoding.FLAT, Encoding.GLOBAL, Encoding.SCRATCH, Encoding.MUBUF)

_first_record = attrgetter("first_record")


class Translation(StrEnum):
    HOT = "hot"
    NEVER = "never"
    #: All code, before it runs.
    ALWAYS = "always"

    @classmethod
    def chosen(cls) -> Translation:
        name = os.environ.get(_VARIABLE) or cls.HOT
        if name not in tuple(cls):
            raise UsageError(f"{_VARIABLE} is {name!r}, and must be one of {', '.join(cls)}")
        return cls(name)


class Heat:
    """Call it with the program's `lock` held."""

    def __init__(
        self, when: Translation, target: Target, first_accumulator: int, lock: RLock, memory: object
    ) -> None:
        # Traces may arrive when the program has gone, and its records must still be there.
        self._when, self._lock, self._memory = when, lock, memory
        self._target, self._first_accumulator = target, first_accumulator
        self._space: weakref.ref[AddressSpace]
        #: In the order of their records.
        self._blocks: list[Block] = []
        self._branched_to: set[int] = set()
        #: By record: the code from each head on, and what is yet to be done about it.
        self._heads: dict[int, Block] = {}
        self._careers: dict[int, Iterator[int]] = {}
        self._installed: dict[Block, Traces] = {}

    def add(self, space: AddressSpace, block: Block, target: int | None) -> None:
        """A block has been decoded. Its last instruction may branch to the record `target`."""
        self._space = weakref.ref(space)
        insort(self._blocks, block, key=_first_record)
        heads = [block.first_record, *self._branched_to.intersection(block.records)]
        if target is not None:
            self._branched_to.add(target)
            heads.append(target)
        for record in heads:
            holder = self._blocks[bisect_right(self._blocks, record, key=_first_record) - 1]
            if record in holder.records and Record.from_address(record).handler:
                self._watch(holder.from_record(record))

    def forget(self, block: Block) -> None:
        """Its records are no longer decoded."""
        self._blocks.remove(block)
        for record in self._heads.keys() & set(block.records):
            self._installed.pop(self._heads.pop(record), None)
            self._careers.pop(record, None)

    def refresh(self) -> None:
        """Take out the traces that rest on code elsewhere which has changed."""
        for head, traces in list(self._installed.items()):
            if not traces.is_valid(partial(self._peek, head)):
                del self._installed[head], self._heads[head.first_record]
                for offset, _ in traces.images:
                    record = Record.from_address(head.record_at(offset))
                    record.handler = record.step
                self._watch(head)

    def take_note(self, record: int) -> None:
        """A record's count has run out, on one thread or on several at once."""
        if record in self._careers and gauge_of(record).countdown <= 0:
            gauge_of(record).countdown = next(self._careers[record], 0)

    def _watch(self, head: Block) -> None:
        address = head.first_record
        if address in self._heads:
            return
        self._heads[address] = head
        if self._when is Translation.ALWAYS:
            self._translate_now(head)
            return
        record = Record.from_address(address)
        if record.step in (0, record.handler):
            self._careers[address] = self._career(head)
            record.step, gauge_of(address).countdown = record.handler, _WARM
            record.handler = counting_routine() - undecoded_routine()

    def _career(self, head: Block) -> Iterator[int]:
        """Yields how many waves to wait for."""
        for wait in (0, _HOT):
            if wait:
                yield wait
            samplings = {at: Sampling(head.record_at(at)) for at in self._accesses(head)}
            yield _SAMPLED
            seen = ((offset, sampling.finish()) for offset, sampling in samplings.items())
            strides = tuple((offset, usual) for offset, usual in seen if usual is not None)
            job = self._job(head, _SHORTEST_TRACE)._replace(strides=strides)
            if traces := job.cached(partial(self._peek, head)):
                break
        record = Record.from_address(head.first_record)
        if record.handler == counting_routine() - undecoded_routine():
            record.handler = record.step
        del self._careers[head.first_record]
        if traces:
            self._install(head, traces)
        elif space := self._space():
            from wavetank.engine.translator.background import background

            background().submit(job, head.surroundings(space), partial(self._install, head))

    def _translate_now(self, head: Block) -> None:
        job, space = self._job(head, 1), self._space()
        assert space
        if (traces := job.cached(partial(self._peek, head))) is None:
            from wavetank.engine.translator.translation import translate

            traces = translate(job, head.surroundings(space))
        self._install(head, traces)

    def _job(self, head: Block, shortest: int) -> Job:
        return Job(head.code, self._target.name, head.mode, self._first_accumulator, shortest)

    def _accesses(self, head: Block) -> Iterator[int]:
        offset = 0
        while offset < len(head.code):
            instruction = decode(self._target, head.code, offset)
            if instruction.encoding in _ACCESSES:
                yield offset
            offset += instruction.size

    def _peek(self, head: Block, offset: int, size: int) -> bytes:
        space = self._space()
        return space.peek(head.pc + offset, size) if space else b""

    def _install(self, head: Block, traces: Traces) -> None:
        with self._lock:
            is_current = self._heads.get(head.first_record) is head
            if not is_current or not traces.is_valid(partial(self._peek, head)):
                return
            self._installed[head] = traces
            for offset, image in traces.images:
                record = Record.from_address(head.record_at(offset))
                record.step = record.step or record.handler
                record.handler = load_code(image, traces.routines) - undecoded_routine()
