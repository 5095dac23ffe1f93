"""Works out what each instruction is to the checks, when a wave first reaches it."""

import re
import threading
from ctypes import sizeof
from typing import NamedTuple

from wavetank.checks import handlers
from wavetank.checks.bystander import Use
from wavetank.checks.footprint import EVERY_REGISTER, ZEROS, footprint_of
from wavetank.checks.options import Check, Checking
from wavetank.checks.polling import Located, is_poll
from wavetank.checks.routines import groups
from wavetank.checks.state import Counter, RegisterSet, Role, Site
from wavetank.checks.taint import taint_function
from wavetank.checks.taint.rules import rule_for
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.handlers.records import Prepared, dwords_into_wave, prepare
from wavetank.engine.native import address_of, sparse_memory
from wavetank.engine.state import Record
from wavetank.isa.decoder import Instruction, decode
from wavetank.isa.encodings import Encoding
from wavetank.isa.operands import Context
from wavetank.isa.registry import Form
from wavetank.isa.semantics import bind

_MOST_SITES = 1 << 24
_COUNTERS = {
    Encoding.SMEM: Counter.SCALAR_MEMORY,
    Encoding.DS: Counter.LDS,
    **dict.fromkeys(
        (Encoding.FLAT, Encoding.GLOBAL, Encoding.SCRATCH, Encoding.MUBUF, Encoding.MTBUF),
        Counter.VECTOR_MEMORY,
    ),
}
_SWAPS = re.compile(r"swap|wrxchg|cmpst")
_NARROW_LOAD = re.compile(r"load_(\w?(byte|short)|dword|dwordx2)$|ds_read_([ui]\d+|b32|b64)$")
_CACHE_OPERATIONS = ("buffer_wb", "buffer_inv")


class Code(NamedTuple):
    """What Python keeps of a site."""

    pc: int
    instruction: Instruction
    context: Context


def _as_set(members: int) -> RegisterSet:  # type: ignore[valid-type]
    return RegisterSet.from_buffer_copy(members.to_bytes(sizeof(RegisterSet), "little"))


def _is_coherent(instruction: Instruction) -> bool:
    """Before gfx942, glc with slc is a hint that the data will not be used again."""
    fields = instruction.fields
    streams = fields.get("slc") and not instruction.target.several_dies
    return bool(fields.get("scc") or (fields.get("glc") and not streams))


def _publishes(instruction: Instruction) -> bool:
    """With several dies there are several L2s, and a store has to be written back from its own."""
    needed = "buffer_wbl2" if instruction.target.several_dies else _CACHE_OPERATIONS
    return instruction.name.startswith(needed)


class Sites:
    """Numbered from 1, over all processes."""

    def __init__(self, checking: Checking) -> None:
        self._checking = checking
        self._memory = sparse_memory(_MOST_SITES * sizeof(Site))
        self.address = address_of(self._memory)
        self._codes: list[Code] = []
        self._lock = threading.Lock()
        #: The addresses at which waves start.
        self.entries: set[int] = set()

    def __getitem__(self, number: int) -> Code:
        return self._codes[number - 1]

    def _site(self, number: int) -> Site:
        return Site.from_address(self.address + number * sizeof(Site))

    def compile_taint(self, number: int) -> None:
        code = self[number]
        form, slots = bind(code.instruction, code.context)
        rule = rule_for(code.instruction.name, slots)
        self._site(number).taint = taint_function(self._checking, form, rule)

    def prepare(self, space: AddressSpace, pc: int, code: bytes, context: Context) -> Prepared:
        instruction = decode(context.target, code)
        form, slots = bind(instruction, context)
        checking, is_access = self._checking, instruction.encoding in _COUNTERS
        if not (is_access or checking.has_shadows or pc in self.entries):
            return prepare(code, context, None)
        with self._lock:
            self._codes.append(Code(pc, instruction, context))
            site = self._site(number := len(self._codes))
        site.number, site.counter = number, _COUNTERS.get(instruction.encoding, Counter.NONE)
        if checking.follows_registers:
            footprint = footprint_of(form)
            read, written = footprint.registers(slots)
            if footprint.is_indexed:
                site.role, read, written = Role.INDEXED, EVERY_REGISTER, EVERY_REGISTER
            site.read, site.written = _as_set(read), _as_set(written)
            site.touched = _as_set(read | written | ZEROS)
        if is_access and (own := self._own_handler(site, form, space)):
            operands = tuple(map(dwords_into_wave, slots)), tuple(it.constant for it in slots)
            record = Record(registers=operands[0], constants=operands[1])
            prepared = Prepared(bytes(record), may_leave=False)
            site.checked = own
        else:
            prepared = prepare(code, context, None)
            site.handler = Record.from_buffer_copy(prepared.record).handler
            site.checked = self._guard(site, instruction) or site.handler
        record = Record.from_buffer_copy(prepared.record)
        record.handler = handlers.entry_handler(checking) if pc in self.entries else site.checked
        record.step = number
        return prepared._replace(record=bytes(record))

    def _own_handler(self, site: Site, form: Form, space: AddressSpace) -> int | None:
        pc, instruction, context = self[site.number]
        checking, footprint = self._checking, footprint_of(form)
        if instruction.name.startswith("ds_gws") and checking.has_shadows:
            return handlers.global_sync_handler(checking, form, instruction.size)
        if not footprint.accesses:
            return None
        is_scalar, is_atomic = instruction.encoding is Encoding.SMEM, footprint.does(Use.UPDATE)
        may_poll = footprint.written if is_atomic else _NARROW_LOAD.search(instruction.name)
        roles = {
            Role.COHERENT: not is_atomic and _is_coherent(instruction),
            Role.SWAPS: _SWAPS.search(instruction.name),
            Role.RETURNS: is_atomic and footprint.written,
            Role.SCALAR: is_scalar,
            Role.FLAT: instruction.encoding is Encoding.FLAT,
            Role.LOADS_TO_LDS: footprint.does(Use.LOAD) and footprint.does(Use.STORE),
            Role.POLLS: Check.RACE in checking
            and may_poll
            and is_poll(space, context, Located(pc, instruction)),
        }
        site.role = sum(role for role, plays in roles.items() if plays)
        return handlers.access_handler(checking, form, instruction.size, is_scalar)

    def _guard(self, site: Site, instruction: Instruction) -> int | None:
        checking, name = self._checking, instruction.name
        notice: handlers.Notice | None = None
        if name == "s_waitcnt":
            counts = instruction.fields["simm16"]
            site.vmcnt, site.lgkmcnt = counts & 0xF | counts >> 14 << 4, counts >> 8 & 0xF
            notice = handlers.notice_wait
        elif name == "s_barrier":
            notice = groups.arrive
        elif name.startswith("s_endpgm"):
            notice = groups.end
        elif site.counter != Counter.NONE:
            site.role |= Role.PUBLISHES * _publishes(instruction)
            notice = handlers.notice_fence
        if notice and Check.RACE | Check.WAITCNT in checking:
            return handlers.guard(checking, notice)
        has_registers = any(site.read) or any(site.written)
        return handlers.guard(checking) if has_registers else None
