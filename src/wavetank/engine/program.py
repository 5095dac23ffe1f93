"""An address space's code as records, decoded one basic block at a time when a wave gets there."""

import ctypes
import itertools
import threading
from bisect import bisect_right, insort
from collections.abc import Callable
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE, WINDOW_BITS
from wavetank.engine.handlers.records import Annotate, Prepared, prepare, prepare_detour
from wavetank.engine.heat import Heat, Translation
from wavetank.engine.instrument import Instrument
from wavetank.engine.launch import Launch
from wavetank.engine.native import address_of, sparse_memory
from wavetank.engine.plan import first_accumulator
from wavetank.engine.state import Record
from wavetank.isa.decoder import IllegalInstruction, decode
from wavetank.isa.operands import Context
from wavetank.isa.stops import UnsupportedInstruction
from wavetank.isa.targets import Target

_WINDOW_SIZE = 1 << WINDOW_BITS
#: As far as a branch reaches. Records there lead on to the neighbouring window.
_MARGIN = (128 << 10) + 64
_FETCH_SIZE = 1024
_IDS = itertools.count(1)


class _Block(NamedTuple):
    """Code that has records, as it was when they were made."""

    pc: int
    code: bytes
    first_record: int
    mode: int

    @property
    def records(self) -> range:
        end = self.first_record + len(self.code) * RECORD_BYTES_PER_CODE_BYTE
        return range(self.first_record, end, ctypes.sizeof(Record))


_first_record = attrgetter("first_record")


class Program:
    """The records for one address space, target and split of the register file."""

    def __init__(
        self,
        target: Target,
        first_accumulator: int,
        annotate: Annotate | None,
        instrument: Instrument | None = None,
    ) -> None:
        self.id = next(_IDS)
        self._target, self._first_accumulator = target, first_accumulator
        self._annotate, self._instrument = annotate, instrument
        self._windows: dict[tuple[int, int], int] = {}
        self._memory: list[object] = []
        self._blocks: list[_Block] = []
        self._code_version = 0
        self._lock = threading.RLock()
        when = Translation.NEVER if annotate or instrument else Translation.chosen()
        self._heat = None
        if when is not Translation.NEVER:
            self._heat = Heat(when, target.name, first_accumulator, self._lock, self._memory)
        #: The blocks again, by their records; and the records that branches lead to.
        self._ordered: list[_Block] = []
        self._branched_to: set[int] = set()

    def record_origin(self, pc: int, mode: int) -> int:
        """Where the record for address 0 would be, in the window for this address and mode."""
        start = pc - pc % _WINDOW_SIZE
        with self._lock:
            if (start, mode) not in self._windows:
                memory = sparse_memory((_WINDOW_SIZE + 2 * _MARGIN) * RECORD_BYTES_PER_CODE_BYTE)
                self._memory.append(memory)
                origin = address_of(memory) - (start - _MARGIN) * RECORD_BYTES_PER_CODE_BYTE
                self._windows[start, mode] = origin
            return self._windows[start, mode]

    def decode_block(self, space: AddressSpace, record: int, pc: int, mode: int) -> None:
        """Fill in a record and those that are sure to run after it. Raises if it cannot be."""
        with self._lock:
            if _is_decoded(record):
                return
            if record != self.record_origin(pc, mode) + pc * RECORD_BYTES_PER_CODE_BYTE:
                _install(record, prepare_detour())
                return
            code = fetch(space, pc, _FETCH_SIZE)
            context = Context(self._target, mode, self._first_accumulator)
            room = _WINDOW_SIZE - pc % _WINDOW_SIZE

            def prepare_at(offset: int, instruction: bytes) -> Prepared:
                if self._instrument:
                    return self._instrument.prepare(space, pc + offset, instruction, context)
                return prepare(instruction, context, self._annotate)

            size, target = _decode_run(code, context, prepare_at, record, room)
            self._blocks.append(block := _Block(pc, code[:size], record, mode))
            if self._heat:
                self._watch(self._heat, block, target)

    def take_note(self, record: int) -> None:
        """A record has counted down."""
        assert self._heat
        with self._lock:
            self._heat.take_note(record)

    def decoded(self) -> list[range]:
        """The addresses of the code that waves have reached, in the order in which they did."""
        return [range(block.pc, block.pc + len(block.code)) for block in self._blocks]

    def refresh(self, space: AddressSpace) -> None:
        """Forget the records of code that has changed. Waves may be running the rest."""
        if self._code_version == space.code_version:
            return
        with self._lock:
            self._code_version = space.code_version
            blocks, self._blocks = self._blocks, []
            for block in blocks:
                if _is_unchanged(space, block):
                    self._blocks.append(block)
                    continue
                for address in block.records:
                    Record.from_address(address).handler = 0
                    if self._heat:
                        self._heat.forget(address)
            self._ordered = sorted(self._blocks, key=_first_record)

    def _watch(self, heat: Heat, block: _Block, target: int | None) -> None:
        """Waves come to a block at its start, and wherever a branch leads."""
        insort(self._ordered, block, key=_first_record)
        heads = [block.first_record, *self._branched_to.intersection(block.records)]
        if target is not None:
            self._branched_to.add(target)
            heads.append(target)
        for head in heads:
            holder = self._ordered[bisect_right(self._ordered, head, key=_first_record) - 1]
            if head in holder.records and _is_decoded(head):
                offset = (head - holder.first_record) // RECORD_BYTES_PER_CODE_BYTE
                heat.watch(head, holder.code[offset:], holder.mode)


class Programs:
    """The programs of any number of address spaces, for as long as each lives."""

    def __init__(
        self, annotate: Annotate | None = None, instrument: Instrument | None = None
    ) -> None:
        self._annotate, self._instrument = annotate, instrument
        self._by_space: WeakKeyDictionary[AddressSpace, dict[tuple[str, int], Program]]
        self._by_space = WeakKeyDictionary()

    def of(self, launch: Launch) -> Program:
        """The program that a launch runs, up to date with the code in memory."""
        if (programs := self._by_space.get(launch.space)) is None:
            programs = self._by_space[launch.space] = {}
        key = launch.target.name, first_accumulator(launch)
        if key not in programs:
            programs[key] = Program(launch.target, key[1], self._annotate, self._instrument)
        programs[key].refresh(launch.space)
        return programs[key]


def fetch(space: AddressSpace, pc: int, size: int) -> bytes:
    """Up to `size` bytes of code: fewer where memory ends."""
    try:
        return space.read(pc, size)
    except BadAddress as error:
        if error.address == pc:
            raise
        return space.read(pc, error.address - pc)


def _decode_run(
    code: bytes,
    context: Context,
    prepare_at: Callable[[int, bytes], Prepared],
    first_record: int,
    room: int,
) -> tuple[int, int | None]:
    """Install records for instructions that begin within `room` bytes.

    Return their size, and the record to which the last one may branch.
    """
    offset, target = 0, None
    while offset < room:
        record = first_record + offset * RECORD_BYTES_PER_CODE_BYTE
        if _is_decoded(record):
            break
        try:
            size = decode(context.target, code, offset).size
            prepared = prepare_at(offset, code[offset : offset + size])
        except (IllegalInstruction, UnsupportedInstruction):
            if offset == 0:
                raise
            break  # The wave comes back when it gets there.
        _install(record, prepared)
        offset += size
        if prepared.distance is not None:
            target = record + prepared.distance * RECORD_BYTES_PER_CODE_BYTE
        if prepared.may_leave:
            break
    return offset, target


def _is_decoded(record: int) -> bool:
    return bool(Record.from_address(record).handler)


def _install(address: int, prepared: Prepared) -> None:
    """The handler goes last, since another thread may run the record as soon as it has one."""
    operands = Record.step.offset
    ctypes.memmove(address + operands, prepared.record[operands:], len(prepared.record) - operands)
    Record.from_address(address).handler = Record.from_buffer_copy(prepared.record).handler


def _is_unchanged(space: AddressSpace, block: _Block) -> bool:
    try:
        return space.read(block.pc, len(block.code)) == block.code
    except BadAddress:
        return False
