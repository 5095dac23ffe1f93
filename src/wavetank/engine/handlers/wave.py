"""The wave that semantics see while a handler is built."""

from collections.abc import Callable, Iterator
from ctypes import sizeof

from wavetank.engine.handlers.accesses import CHUNK
from wavetank.engine.handlers.frame import Frame
from wavetank.engine.handlers.lanes import PATIENCE, HandlerLanes
from wavetank.engine.state import (
    CYCLES_PER_INSTRUCTION,
    GLOBAL_SYNC_RESOURCES,
    NO_LANE,
    Dispatch,
    Record,
    SpaceState,
    Status,
)
from wavetank.ir.control import block, counting, loop, when
from wavetank.ir.host import host
from wavetank.ir.memory import Variable, View, compare_exchange, fence, load_atomic, store
from wavetank.ir.operations import minimum
from wavetank.ir.types import Type, boolean, i64, pointer, u32, u64
from wavetank.ir.values import Value, constant
from wavetank.isa.machine import Lanes, Placement, State, Wave
from wavetank.isa.operands import EXEC, Operand
from wavetank.isa.stops import FaultKind
from wavetank.isa.targets import WAVE_SIZE

#: A wave that has read a clock this often is taken to be waiting for a time.
_PLAIN_CLOCK_READS = 256
_CYCLES_FOR_EACH_OTHER_WAVE = 512
#: A wait overshoots by one part in this many of the wave's age, at most.
_WAIT_PRECISION = 64


class HandlerWave(Wave):
    """Emits into the handler of one frame."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        #: Whether what follows the instruction might never run.
        self.may_leave = False

    def read(self, operand: Operand, type: Type) -> Value:
        return self._frame.scalar(operand, type)

    def write(self, operand: Operand, value: Value) -> None:
        store(self._frame.register(operand), value.to(u32) if value.type == boolean else value)

    def lanes(self, *, bulky: bool = False) -> Iterator[Lanes]:
        enabled = self.read(EXEC, u64)
        reached = Variable(constant(0, u64))
        with block() as done:
            if not bulky:
                width = WAVE_SIZE if host().has_avx512 else CHUNK
                with when(enabled == -1, likely=True), block() as attempt:
                    with counting(WAVE_SIZE, width) as first:
                        reached.set(first)
                        yield HandlerLanes(self._frame, first, width, None, attempt)
                    done.leave()
            with counting(WAVE_SIZE, CHUNK, reached.get()) as first:
                bits = (enabled >> first).to(u64.resized(CHUNK))
                with when(bits != 0):
                    yield HandlerLanes(self._frame, first, CHUNK, bits.view(boolean, CHUNK))

    def all_lanes(self) -> Lanes:
        return HandlerLanes(self._frame, constant(0, u64), WAVE_SIZE, None)

    def scalar_unit(self) -> Lanes:
        return HandlerLanes(self._frame, constant(0, u64), 1, None)

    def register_address(self, operand: Operand) -> Value:
        return self._frame.register(operand)

    def state(self, state: State) -> Value:
        value: Value = getattr(self._frame.wave, state.value)
        return value

    def set_state(self, state: State, value: Value) -> None:
        setattr(self._frame.wave, state.value, value)

    def placement(self) -> Placement:
        """Compute units are numbered as work-groups are dealt: to the dies in turn."""
        plan = self._frame.plan
        unit = self._frame.wave.compute_unit
        engine = unit % plan.shader_engines
        return Placement(engine % plan.dies, engine // plan.dies, unit // plan.shader_engines)

    def cycles(self) -> Value:
        plan = self._frame.plan
        return plan.start_ns * plan.clock_mhz // 1000 + self._own_cycles()

    def nanoseconds(self) -> Value:
        plan = self._frame.plan
        return plan.start_ns + self._own_cycles() * 1000 // plan.clock_mhz

    def stall(self, cycles: Value) -> None:
        self._frame.wave.stalled_cycles += cycles.to(u64)

    def polled_clock(self) -> None:
        """Time passes faster the more waves wait, so that many cost the host no more than one."""
        wave = self._frame.wave
        wave.clock_reads += 1
        with when(wave.clock_reads > _PLAIN_CLOCK_READS):
            others = (self._frame.plan.resident_waves - 1) * _CYCLES_FOR_EACH_OTHER_WAVE
            self.stall(minimum(others, self._own_cycles() // _WAIT_PRECISION))

    def next_pc(self) -> Value:
        return self._frame.pc + self._frame.size

    def branch(self, dwords: Operand, *, backward: bool) -> None:
        record = self._frame.next_record + self.read(dwords, i64) * sizeof(Record)
        self._go(record, may_loop=backward)

    def jump(self, pc: Value) -> None:
        self._go(self._frame.call("locate", pointer, self._frame.wave.address, pc), may_loop=True)

    def barrier(self) -> None:
        self._frame.leave(Status.AT_BARRIER, self._frame.next_record)

    def wait(self, *, retry: bool = False) -> None:
        frame = self._frame
        frame.worker.waiting = 1
        record = frame.record.address if retry else frame.next_record
        frame.leave(Status.READY, record, executed=int(not retry))

    def before_lock(self) -> None:
        if self._frame.traced:
            return  # Whoever steps the program decides the order of its waves.
        wave, worker = self._frame.wave, self._frame.worker
        under_way = load_atomic(View(Dispatch, worker.dispatch).address_of("groups_under_way"), u64)
        # One poll sooner than a spinning wave would yield, since here it cannot hold the lock.
        spinning = wave.repeated_polls >= PATIENCE - 1
        with when((under_way < worker.awaited_groups) | spinning, likely=False):
            wave.repeated_polls = 0
            self.wait(retry=True)

    def end(self) -> None:
        self.may_leave = True
        self._frame.leave(Status.ENDED, self._frame.record.address)

    def stop(self, kind: FaultKind, code: Value) -> None:
        self.may_leave = True
        fault = self._frame.worker.part("fault")
        fault.kind, fault.code, fault.lane = kind, code, NO_LANE
        self._frame.fail()

    def interrupt(self, payload: Value) -> None:
        self._frame.call("interrupt", u32, payload)

    def refresh_code(self) -> None:
        self._frame.call("refresh_code", u32)

    def fence(self) -> None:
        self._frame.worker.staged_size = 0
        fence()

    def update_global_sync(self, resource: Value, operation: Callable[[Value], Value]) -> Value:
        space = View(SpaceState, self._frame.plan.space)
        address = space.address_of("global_sync", resource % GLOBAL_SYNC_RESOURCES)
        old = Variable(load_atomic(address, u64))
        with loop() as attempts:
            expected = old.get()
            old.set(compare_exchange(address, expected, operation(expected)))
            attempts.leave_if(old.get() == expected)
        return old.get()

    def _own_cycles(self) -> Value:
        return self._frame.count * CYCLES_PER_INSTRUCTION + self._frame.wave.stalled_cycles

    def _go(self, record: Value, *, may_loop: bool) -> None:
        self.may_leave = True
        frame = self._frame
        executed = int(frame.size > 0)
        if may_loop:
            with when(frame.count.signed >= frame.wave.limit, likely=False):
                frame.leave(Status.READY, record, executed)
        frame.run(record, executed)
