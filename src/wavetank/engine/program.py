"""An address space's code as records, decoded one basic block at a time when a wave gets there."""

import ctypes
import itertools
import threading
from collections.abc import Callable
from weakref import WeakKeyDictionary

from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.blocks import Block
from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE, WINDOW_BITS
from wavetank.engine.handlers.records import Annotate, Prepared, prepare, prepare_detour
from wavetank.engine.heat import Heat, Translation
from wavetank.engine.instrument import Instrument
from wavetank.engine.launch import Launch
from wavetank.engine.native import address_of, sparse_memory
from wavetank.engine.plan import first_accumulator
from wavetank.engine.state import LONGEST_BLOCK, Record
from wavetank.isa.decoder import IllegalInstruction, decode
from wavetank.isa.operands import Context
from wavetank.isa.stops import UnsupportedInstruction
from wavetank.isa.targets import Target

_WINDOW_SIZE = 1 << WINDOW_BITS
#: As far as a branch reaches. Records there lead on to the neighbouring window.
_MARGIN = (128 << 10) + 64
_IDS = itertools.count(1)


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
        self._blocks: list[Block] = []
        self._code_version = 0
        self._lock = threading.RLock()
        when = Translation.NEVER if annotate or instrument else Translation.chosen()
        self._heat = None
        if when is not Translation.NEVER:
            self._heat = Heat(when, target, first_accumulator, self._lock, self._memory)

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
            code = fetch(space, pc, LONGEST_BLOCK)
            context = Context(self._target, mode, self._first_accumulator)
            room = _WINDOW_SIZE - pc % _WINDOW_SIZE

            def prepare_at(offset: int, instruction: bytes) -> Prepared:
                if self._instrument:
                    return self._instrument.prepare(space, pc + offset, instruction, context)
                return prepare(instruction, context, self._annotate)

            size, target = _decode_run(code, context, prepare_at, record, room)
            self._blocks.append(block := Block(pc, code[:size], record, mode))
            if self._heat:
                self._heat.add(space, block, target)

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
                    self._heat.forget(block)
            if self._heat:
                self._heat.refresh()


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


def _is_unchanged(space: AddressSpace, block: Block) -> bool:
    try:
        return space.read(block.pc, len(block.code)) == block.code
    except BadAddress:
        return False
