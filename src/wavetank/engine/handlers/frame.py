"""What a handler is called with, where its operands are, and how it passes control on."""

from collections.abc import Callable, Hashable
from ctypes import sizeof

from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE, VGPRS_OFFSET
from wavetank.engine.state import (
    CACHED_REGIONS,
    ROW_SIZE,
    SCC_REGISTER,
    Dispatch,
    Gauge,
    Record,
    Status,
    WaveState,
    WorkerState,
)
from wavetank.ir.control import THREADED, build, call, give, tail_call
from wavetank.ir.function import current
from wavetank.ir.memory import View, load
from wavetank.ir.operations import minimum
from wavetank.ir.types import Type, pointer, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.operands import (
    EXEC,
    EXECZ,
    SCALAR_REGISTERS,
    SCC,
    VCC,
    VCCZ,
    VECTOR_REGISTERS,
    Operand,
    Place,
)

#: The wave, the record, the wave's count of instructions, and the routine that decodes.
_PARAMETERS = (pointer, pointer, u64, pointer)
RESULT = u32


def build_handler(body: Callable[["Frame"], None], size: int = 0, traced: bool = False) -> str:
    """The module for the handler of an instruction that has `size` bytes."""

    def with_frame(wave: Value, record: Value, count: Value, undecoded: Value) -> None:
        body(Frame(wave, record, count, undecoded, size, traced))

    return build(with_frame, RESULT, _PARAMETERS, THREADED)


class Frame:
    """One handler, for an instruction of `size` bytes."""

    def __init__(
        self, wave: Value, record: Value, count: Value, undecoded: Value, size: int, traced: bool
    ) -> None:
        self.wave = View(WaveState, wave)
        self.record = View(Record, record)
        self.count = count
        self.undecoded = undecoded
        self.size = size
        #: Whether accesses leave their addresses in the worker's trace.
        self.traced = traced
        #: Whether the record has a gauge, which may ask for samples of its accesses.
        self.is_gauged = False
        self._hoisted: dict[Hashable, Value] = {}

    def hoisted(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """A value that is computed once, before the instruction changes anything."""
        if key not in self._hoisted:
            with current().prologue():
                self._hoisted[key] = make()
        return self._hoisted[key]

    @property
    def worker(self) -> View:
        return View(WorkerState, self.hoisted("worker", lambda: self.wave.worker))

    @property
    def plan(self) -> View:
        return View(Dispatch, self.worker.dispatch).part("plan")

    @property
    def gauge(self) -> View:
        return View(Gauge, self.record.address_of("note"))

    @property
    def pc(self) -> Value:
        distance = self.record.address.to(u64) - self.wave.record_origin
        return distance // RECORD_BYTES_PER_CODE_BYTE

    @property
    def next_record(self) -> Value:
        return self.record.address + self.size * RECORD_BYTES_PER_CODE_BYTE

    def record_number(self) -> Value:
        """A number that tells neighbouring instructions apart."""
        return self.record.address.to(u64) // sizeof(Record)

    def cached_region(self, *, write: bool) -> View:
        regions = "written_regions" if write else "read_regions"
        return self.worker.part(regions, self.record_number() % CACHED_REGIONS)

    def call(self, routine: str, result: Type, *arguments: Value) -> Value:
        return call(getattr(self.worker.part("routines"), routine), result, *arguments)

    def register(self, operand: Operand) -> Value:
        """The address of a scalar register, or of a vector register's lane 0."""
        if operand.place is Place.FIXED:
            number = SCC_REGISTER if operand == SCC else operand.slot + operand.step
            dwords = constant(number, u64)
        else:
            dwords = self._register_in(operand.slot)
            dwords += operand.step * (ROW_SIZE // 4 if operand.place is Place.VECTOR else 1)
        if operand.displacement is not None:
            dwords = _displace(dwords, operand.displacement.to(u64), operand.place)
        return self.wave.address + dwords * 4

    def scalar(self, operand: Operand, type: Type) -> Value:
        """The present value of an operand that is the same for all lanes."""
        if operand in (VCCZ, EXECZ):
            mask = self.scalar(VCC if operand == VCCZ else EXEC, u64)
            return (mask == 0).to(type.unsigned).view(type)
        if operand.place is Place.FIXED or operand.step > 1:
            return load(self.register(operand), type)
        fixed = self._constant_in(operand.slot, operand.step, type.unsigned)
        if operand.place is Place.IMMEDIATE:
            return fixed.view(type)
        # A register comes with a constant of 0, and a constant with a register that holds 0.
        return (load(self.register(operand), type.unsigned) | fixed).view(type)

    def run(self, record: Value, executed: int = 1, field: str = "handler") -> None:
        """Jump to a record's handler."""
        handler = self.undecoded + getattr(View(Record, record), field)
        tail_call(handler, RESULT, self.wave.address, record, self.count + executed, self.undecoded)

    def leave(self, status: Status, record: Value, executed: int = 1) -> None:
        """Return to the scheduler. The wave goes on at the record."""
        self.wave.record = record
        self.wave.instructions = self.count + executed
        give(constant(status, RESULT))

    def fail(self) -> None:
        """Return to the scheduler with the fault that the worker's state describes."""
        self.leave(Status.FAULTED, self.record.address, executed=0)

    def _register_in(self, slot: int) -> Value:
        """In dwords from the start of the wave."""
        return self.hoisted(slot, lambda: self.record.element("registers", slot).to(u64))

    def _constant_in(self, slot: int, dword: int, type: Type) -> Value:
        return load(self.record.address_of("constants", slot) + 4 * dword, type)


def _displace(dwords: Value, registers: Value, place: Place) -> Value:
    """Move on by a run-time number of registers, and stay within the register file."""
    if place is not Place.VECTOR:
        return (dwords + registers) % SCALAR_REGISTERS
    last = VGPRS_OFFSET + (2 * VECTOR_REGISTERS - 1) * ROW_SIZE
    return minimum(dwords + registers * (ROW_SIZE // 4), last // 4)
