"""Moves taints between registers and memory, and finds them in addresses."""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import or_

from wavetank.checks.bystander import Use
from wavetank.checks.footprint import data_operands, footprint_of, is_among
from wavetank.checks.handlers import spill_access
from wavetank.checks.options import Checking
from wavetank.checks.routines.definedness import fetch_taint, store_taint
from wavetank.checks.routines.ranges import Walk, walk_lds, walk_memory
from wavetank.checks.routines.scene import Routine, clear
from wavetank.checks.routines.sightings import report
from wavetank.checks.state import LANE_BYTES, SPILLS, Spill, Symptom
from wavetank.checks.taint.rules import Rule
from wavetank.checks.taint.wave import TaintLanes, TaintWave
from wavetank.engine.handlers.frame import Frame
from wavetank.ir.control import when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import (
    any_lane,
    deinterleave,
    interleave,
    join,
    mask_bits,
    split,
    trailing_zeros,
)
from wavetank.ir.types import boolean, u8, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import Access, Space
from wavetank.isa.operands import Operand, Place
from wavetank.isa.registry import Form
from wavetank.isa.targets import WAVE_SIZE

_LANE_DWORDS = LANE_BYTES // 4


class _Lanes(TaintLanes):
    wave: "_AccessWave"

    def load(self, access: Access) -> list[Value]:
        self._check_address(access)
        return self._fetch(access)

    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        self._check_address(access)
        self._put(access, dwords)

    def update(self, access: Access, operation: Callable[..., Value], *operands: Value) -> Value:
        self._check_address(access)
        dwords = self._fetch(access)
        old = join(*dwords) if access.size == 8 else dwords[0]
        if self.wave.rule is Rule.REPLACES:
            new = operands[0]
        else:
            unknown = reduce(or_, (it != 0 for it in operands), old != 0)
            new = select(unknown, constant(-1, old.type), 0)
        # Other threads may be at the same address, so what has a value is not written again.
        changed = self.only((new != 0) | (old != 0))
        assert isinstance(changed, _Lanes)
        changed._put(access, split(new) if access.size == 8 else [new])
        return old

    def _check_address(self, access: Access) -> None:
        unknown = constant(0, boolean).broadcast(self.width)
        for operand, count in self.wave.address_spans:
            for register in range(count):
                unknown |= self.taints.read(operand.plus(register), u32) != 0
        with when(any_lane(unknown := unknown & self.taking_part(access))):
            lane = self.first + trailing_zeros(mask_bits(unknown)).to(u64)
            report(self.wave.on, Symptom.UNWRITTEN_ADDRESS, lane=lane)

    @property
    def _data(self) -> Value:
        return self.wave.on.worker.address_of("data", self.first * LANE_BYTES)

    def _walk(self, access: Access, visitor: Routine, how: Walk) -> None:
        on = self.wave.on
        spill = View(Spill, on.worker.address_of("spills", SPILLS - 1))
        spill.lanes = spill.is_ragged = 0
        spill_access(spill, self, access, self.first)
        walker = walk_lds if access.space is Space.LDS else walk_memory
        walker(on, spill.address, visitor.pointer(on), 0, how | Walk.LANE_BY_LANE)

    def _fetch(self, access: Access) -> list[Value]:
        count, data = access.dwords, self.wave.on.worker.address_of("data")
        clear(data, constant(WAVE_SIZE * LANE_BYTES, u64))
        self._walk(access, fetch_taint, Walk(0))
        each = max(count, _LANE_DWORDS)
        return deinterleave(load(self._data, u32, self.width * each), each)[:count]

    def _put(self, access: Access, dwords: Sequence[Value]) -> None:
        nothing = [constant(0, u32)] * (_LANE_DWORDS - len(dwords))
        kept = constant((1 << 8 * min(access.size, 4)) - 1, u32)
        rows = [(dword.bits & kept).broadcast(self.width) for dword in (*dwords, *nothing)]
        store(self._data, interleave(rows).view(u8, self.width * LANE_BYTES))
        self._walk(access, store_taint, Walk.WRITES)


class _AccessWave(TaintWave):
    lanes_type = _Lanes

    def __init__(self, checking: Checking, frame: Frame, form: Form, rule: Rule) -> None:
        super().__init__(checking, frame)
        footprint, data = footprint_of(form), data_operands(form)
        if footprint.does(Use.LOAD) and footprint.does(Use.UPDATE):
            data = []  # Its operand is in the LDS, and its one register is the address.
        self.rule = rule
        self.address_spans = [it for it in footprint.read if not is_among(it[0], data)]

        def steers(operand: Operand) -> bool:
            return operand.place is Place.IMMEDIATE or not is_among(operand, data)

        self.steers = steers


def spread(checking: Checking, frame: Frame, form: Form, rule: Rule) -> None:
    form.emit(_AccessWave(checking, frame, form, rule))
