"""An address space's code as records, decoded one basic block at a time when a wave gets there."""

import ctypes
import itertools
import threading
from typing import NamedTuple
from weakref import WeakKeyDictionary

from wavetank.engine.address_space import AddressSpace, BadAddress
from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE, WINDOW_BITS
from wavetank.engine.handlers.records import Annotate, Prepared, prepare, prepare_detour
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


class Program:
    """The records for one address space, target and split of the register file."""

    def __init__(self, target: Target, first_accumulator: int, annotate: Annotate | None) -> None:
        self.id = next(_IDS)
        self._target, self._first_accumulator = target, first_accumulator
        self._annotate = annotate
        self._windows: dict[tuple[int, int], int] = {}
        self._memory: list[object] = []
        self._blocks: list[_Block] = []
        self._code_version = 0
        self._lock = threading.RLock()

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
            size = _decode_run(code, context, self._annotate, record, room)
            self._blocks.append(_Block(pc, code[:size], record))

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
                for offset in range(0, len(block.code), 4):
                    address = block.first_record + offset * RECORD_BYTES_PER_CODE_BYTE
                    Record.from_address(address).handler = 0


class Programs:
    """The programs of any number of address spaces, for as long as each lives."""

    def __init__(self, annotate: Annotate | None = None) -> None:
        self._annotate = annotate
        self._by_space: WeakKeyDictionary[AddressSpace, dict[tuple[str, int], Program]]
        self._by_space = WeakKeyDictionary()

    def of(self, launch: Launch) -> Program:
        """The program that a launch runs, up to date with the code in memory."""
        programs = self._by_space.setdefault(launch.space, {})
        key = launch.target.name, first_accumulator(launch)
        if key not in programs:
            programs[key] = Program(launch.target, key[1], self._annotate)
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
    code: bytes, context: Context, annotate: Annotate | None, first_record: int, room: int
) -> int:
    """Install records for instructions that begin within `room` bytes. Return their size."""
    offset = 0
    while offset < room:
        record = first_record + offset * RECORD_BYTES_PER_CODE_BYTE
        if _is_decoded(record):
            break
        try:
            size = decode(context.target, code, offset).size
            prepared = prepare(code[offset : offset + size], context, annotate)
        except (IllegalInstruction, UnsupportedInstruction):
            if offset == 0:
                raise
            break  # The wave comes back when it gets there.
        _install(record, prepared)
        offset += size
        if prepared.may_leave:
            break
    return offset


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
