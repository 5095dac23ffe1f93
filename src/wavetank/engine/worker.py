"""One thread's way into compiled code, and compiled code's way back into Python."""

import ctypes
import traceback
from collections.abc import Callable
from ctypes import CFUNCTYPE, c_uint32, c_uint64, c_void_p
from typing import Any

from wavetank.engine import strides
from wavetank.engine.address_space import BadAddress, Epoch
from wavetank.engine.execution import Execution, Interrupt, Slice
from wavetank.engine.faults import Fault, FaultKind
from wavetank.engine.geometry import RECORD_BYTES_PER_CODE_BYTE, pc_of
from wavetank.engine.instrument import Instrument
from wavetank.engine.launch import coordinates_of
from wavetank.engine.native import address_of, sparse_memory
from wavetank.engine.program import fetch
from wavetank.engine.routines.control import locate_routine, undecoded_routine
from wavetank.engine.routines.entry import enter
from wavetank.engine.routines.memory import resolve_routine, transfer_routine
from wavetank.engine.routines.scheduler import work_routine
from wavetank.engine.state import NO_LANE, FaultState, Record, WaveState, WorkerState
from wavetank.errors import WavetankError
from wavetank.isa.decoder import LONGEST_INSTRUCTION, IllegalInstruction, decode
from wavetank.isa.stops import UnsupportedInstruction

_KINDS = {
    BadAddress: FaultKind.MEMORY,
    IllegalInstruction: FaultKind.ILLEGAL_INSTRUCTION,
    UnsupportedInstruction: FaultKind.UNSUPPORTED,
}


def _clear(array: Any) -> None:
    ctypes.memset(array, 0, ctypes.sizeof(array))


class Worker:
    """Runs waves on the calling thread, with the GIL released."""

    def __init__(
        self, notify: Callable[[Interrupt], None], instrument: Instrument | None = None
    ) -> None:
        self._notify, self._instrument = notify, instrument
        self._memory = sparse_memory(ctypes.sizeof(WorkerState))
        self.state = WorkerState.from_address(address_of(self._memory))
        self._execution: Execution
        self._epoch: Epoch
        self._regions_version = 0
        self._error: BaseException | None = None
        self._never_decoded = Record()
        self._callbacks = {
            "decode": CFUNCTYPE(c_uint32, c_uint64, c_uint64, c_uint32)(self._decode),
            "take_note": CFUNCTYPE(c_uint32, c_uint64)(self._take_note),
            "open_window": CFUNCTYPE(c_uint64, c_uint64, c_uint32)(self._open_window),
            "refresh_code": CFUNCTYPE(c_uint32)(self._refresh_code),
            "swap_remote": CFUNCTYPE(*[c_uint64] * 5)(self._swap_remote),
            "interrupt": CFUNCTYPE(c_uint32, c_uint32)(self._interrupt),
            "admit": CFUNCTYPE(c_uint32, c_uint64, c_uint32)(self._admit),
        }
        routines, libc = self.state.routines, ctypes.CDLL(None)
        functions = self._callbacks | {"pread": libc.pread, "pwrite": libc.pwrite}
        for name, function in functions.items():
            setattr(routines, name, ctypes.cast(function, c_void_p))
        self.state.strides = strides.table_address()
        routines.undecoded, routines.locate = undecoded_routine(), locate_routine()
        routines.transfer, routines.resolve = transfer_routine(), resolve_routine()

    def attach(self, execution: Execution) -> None:
        """Get ready for compiled code to run the execution's waves, until `detach`."""
        # Holding the epoch keeps all the memory that the waves can reach alive.
        self._execution, self._epoch = execution, execution.launch.space.epoch
        if (version := (execution.launch.watch or self._epoch).version) != self._regions_version:
            self._regions_version = version
            _clear(self.state.read_regions)
            _clear(self.state.written_regions)
        self.state.dispatch = ctypes.addressof(execution.dispatch)
        self.state.staged_size = 0
        self.state.instructions = self.state.longest_wave = self.state.groups_finished = 0
        if self._instrument:
            self._instrument.attach(self.state, execution)

    def detach(self) -> Slice:
        state = self.state
        try:
            if self._instrument:
                self._instrument.detach(state)
            fault = self._take_fault() if state.faulted else None
        finally:
            del self._execution, self._epoch
        counts = state.instructions, state.groups_finished, state.longest_wave
        return Slice(state.budget <= 0, fault, *counts, bool(state.waiting))

    def run(self, execution: Execution, budget: int) -> Slice:
        """Run about `budget` instructions."""
        self.attach(execution)
        self.state.budget, self.state.random = budget, execution.random
        enter(work_routine(), self.state)
        execution.random = self.state.random
        return self.detach()

    def _decode(self, record: int, pc: int, mode: int) -> bool:
        execution = self._execution
        if self._error is None:
            try:
                execution.program.decode_block(execution.launch.space, record, pc, mode)
            except BaseException as error:
                self._fail(error)
        return self._error is None

    def _take_note(self, record: int) -> int:
        self._execution.program.take_note(record)
        return 0

    def _open_window(self, pc: int, mode: int) -> int:
        try:
            return self._execution.program.record_origin(pc, mode)
        except BaseException as error:
            self._fail(error)
            return ctypes.addressof(self._never_decoded) - pc * RECORD_BYTES_PER_CODE_BYTE

    def _refresh_code(self) -> int:
        space = self._execution.launch.space
        space.invalidate_code()
        self._execution.program.refresh(space)
        return 0

    def _swap_remote(self, address: int, size: int, expected: int, desired: int) -> int:
        try:
            return self._execution.launch.space.compare_and_swap(address, size, expected, desired)
        except BaseException as error:
            self._fail(error)
            return 0

    def _interrupt(self, payload: int) -> int:
        self._notify(Interrupt(self._execution, payload))
        return 0

    def _admit(self, address: int, write: int) -> bool:
        watch = self._execution.launch.watch
        try:
            return watch is not None and watch.admit(address, bool(write))
        except BaseException as error:
            self._fail(error)
            return False

    def _fail(self, error: BaseException) -> None:
        """Keep an exception for later, since it cannot pass through compiled code."""
        self._error = error
        self.state.fault = FaultState(_KINDS.get(type(error), FaultKind.INTERNAL), NO_LANE)
        if isinstance(error, BadAddress):
            self.state.fault.address, self.state.fault.write = error.address, error.write

    def _take_fault(self) -> Fault:
        state, error = FaultState.from_buffer_copy(self.state.fault), self._error
        self.state.fault, self._error = FaultState(), None
        self.state.faulted = False
        _clear(self.state.windows)
        if error is not None and not isinstance(error, Exception):
            raise error
        kind = FaultKind(state.kind or FaultKind.INTERNAL)
        if error is not None:
            kind = _KINDS.get(type(error), FaultKind.INTERNAL)
        wave = WaveState.from_address(self.state.wave)
        pc = pc_of(wave)
        return Fault(
            kind=kind,
            group=coordinates_of(wave.group_index, self._execution.launch.groups),
            wave=wave.index,
            lane=None if state.lane == NO_LANE else state.lane,
            pc=pc,
            instruction=self._instruction_at(pc),
            address=state.address if kind in (FaultKind.MEMORY, FaultKind.READ_ONLY) else None,
            write=bool(state.write),
            detail=_describe(error, kind),
            trap_id=state.code if kind is FaultKind.TRAP else None,
        )

    def _instruction_at(self, pc: int) -> str:
        from wavetank.isa.disassembler import disassemble

        launch = self._execution.launch
        try:
            return disassemble(decode(launch.target, fetch(launch.space, pc, LONGEST_INSTRUCTION)))
        except (BadAddress, IllegalInstruction):
            return ""


def _describe(error: Exception | None, kind: FaultKind) -> str:
    if error is None or kind is FaultKind.MEMORY:
        return ""
    if kind is FaultKind.INTERNAL and not isinstance(error, WavetankError):
        return "".join(traceback.format_exception(error)).rstrip()
    return str(error)
