"""The waves of a launch that is being held, as Python sees them."""

import ctypes
from collections.abc import Iterator
from typing import NamedTuple

from wavetank.checks.bystander import Use
from wavetank.checks.footprint import footprint_of
from wavetank.checks.polling import Located, loop_around
from wavetank.engine.address_space import BadAddress
from wavetank.engine.execution import Execution
from wavetank.engine.geometry import VGPRS_OFFSET, WAVES_OFFSET, pc_of
from wavetank.engine.launch import Launch
from wavetank.engine.plan import first_accumulator
from wavetank.engine.state import ROW_SIZE, GroupState, Status, WaveState
from wavetank.isa.apertures import LDS_APERTURE, is_in_lds
from wavetank.isa.decoder import IllegalInstruction, Instruction
from wavetank.isa.encodings import NO_SCALAR_ADDRESS, Encoding
from wavetank.isa.operands import EXEC, Context
from wavetank.isa.semantics import bind
from wavetank.isa.stops import UnsupportedInstruction
from wavetank.isa.targets import WAVE_SIZE

_LONGEST_LOOP = 512
_BARRIER_SIZE = 4


class HeldWave(NamedTuple):
    launch: Launch
    state: WaveState

    @property
    def is_at_barrier(self) -> bool:
        return bool(self.state.status == Status.AT_BARRIER)

    @property
    def pc(self) -> int:
        """Of its next instruction, or of the barrier that it waits at."""
        return pc_of(self.state) - (_BARRIER_SIZE if self.is_at_barrier else 0)

    @property
    def first_lane(self) -> int:
        enabled = self._pair(EXEC.slot)
        return max((enabled & -enabled).bit_length() - 1, 0)

    def fingerprint(self) -> int:
        """Of all that decides what it does next, apart from memory that it has not polled."""
        state = self.state
        registers = self.launch.descriptor.allocated_vgprs(self.launch.target.name)
        vectors = ctypes.string_at(ctypes.addressof(state) + VGPRS_OFFSET, registers * ROW_SIZE)
        return hash((state.record, bytes(state.sgprs), bytes(state.polls), vectors))

    def loads(self) -> list[Located]:
        """The loads and atomics of the small loop that it is in."""
        launch = self.launch
        context = Context(launch.target, self.state.mode, first_accumulator(launch))
        loop = loop_around(launch.space, launch.target, self.pc, _LONGEST_LOOP)
        return [each for each in loop if _reads_memory(each.instruction, context)]

    def address_of(self, instruction: Instruction) -> int | None:
        """What its first lane would access, for the usual ways to form an address."""
        fields, encoding = instruction.fields, instruction.encoding
        if encoding is Encoding.DS and "gws" not in instruction.name:
            offset = fields["offset1"] << 8 | fields["offset0"]
            return LDS_APERTURE + self._vector(fields["addr"]) + offset
        if encoding is Encoding.GLOBAL and fields["saddr"] != NO_SCALAR_ADDRESS:
            return self._pair(fields["saddr"]) + self._vector(fields["addr"]) + fields["offset"]
        if encoding in (Encoding.GLOBAL, Encoding.FLAT):
            low, high = self._vector(fields["addr"]), self._vector(fields["addr"] + 1)
            return (high << 32 | low) + fields["offset"]
        if encoding is Encoding.SMEM and fields["imm"] and not fields["soe"]:
            return self._pair(2 * fields["sbase"]) % (1 << 48) + fields["offset"]
        return None

    def dword_at(self, address: int) -> int | None:
        lds = self.state.lds
        if is_in_lds(address):
            offset = address - LDS_APERTURE
            is_within = offset + 4 <= lds.size
            return ctypes.c_uint32.from_address(lds.host + offset).value if is_within else None
        try:
            return int.from_bytes(self.launch.space.read(address, 4), "little")
        except BadAddress:
            return None

    def _pair(self, number: int) -> int:
        return int(self.state.sgprs[number] | self.state.sgprs[number + 1] << 32)

    def _vector(self, number: int) -> int:
        row = ctypes.addressof(self.state) + VGPRS_OFFSET + number * ROW_SIZE
        return int((ctypes.c_uint32 * WAVE_SIZE).from_address(row)[self.first_lane])


def _reads_memory(instruction: Instruction, context: Context) -> bool:
    try:
        footprint = footprint_of(bind(instruction, context)[0])
    except (IllegalInstruction, UnsupportedInstruction):
        return False
    return footprint.does(Use.LOAD) or (footprint.does(Use.UPDATE) and bool(footprint.written))


def groups_of(execution: Execution) -> Iterator[list[HeldWave]]:
    """The waves that have not ended, of each work-group that has begun."""
    dispatch, address = execution.dispatch, execution.dispatch.first_parked
    for _ in range(0 if execution.done else dispatch.parked_count):
        group = GroupState.from_address(address)
        places = (
            address + WAVES_OFFSET + n * dispatch.plan.wave_stride for n in range(group.waves)
        )
        states = map(WaveState.from_address, places)
        yield [HeldWave(execution.launch, it) for it in states if it.status != Status.ENDED]
        address = group.next
