"""Buffer loads and stores that convert: MUBUF's *_format_* opcodes, and all of MTBUF.

Each works on one component at a time in a loop, so that its code stays small.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from wavetank.ir.control import counting, when
from wavetank.ir.memory import load, stack, store
from wavetank.ir.operations import minimum
from wavetank.ir.types import boolean, u16, u32
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import Access, Lanes, Wave
from wavetank.isa.operands import Binder, Operand
from wavetank.isa.registry import Form, register
from wavetank.isa.semantics.memory import transfers
from wavetank.isa.semantics.memory.buffer import Buffer, BufferOperands, Check
from wavetank.isa.semantics.memory.element_format import ElementFormat
from wavetank.isa.stops import FaultKind

_COMPONENTS = 4
_SELECTOR_BITS = 3
#: Selectors give 0, 1 or, from this one on, the components in memory.
_SELECT_ONE, _SELECT_FIRST = 1, 4
_IDENTITY = sum(_SELECT_FIRST + n << _SELECTOR_BITS * n for n in range(_COMPONENTS))


class _Transfer(NamedTuple):
    """What one instruction converts."""

    operands: BufferOperands
    #: MTBUF's data and number format. MUBUF takes the descriptor's, and its selectors.
    own_format: tuple[int, int] | None
    components: int
    #: For d16, the half of the first register that has the first component.
    first_half: int | None


class _FormattedBuffer(Buffer):
    """A buffer whose elements are as long as its format says, and in range whole or not at all."""

    def __init__(self, wave: Wave, transfer: _Transfer) -> None:
        super().__init__(wave, transfer.operands, formatted=True)
        descriptor = self.descriptor
        if transfer.own_format is None:
            self.format = ElementFormat(descriptor.data_format, descriptor.num_format)
            self._selectors = descriptor.dst_sel
        else:
            self.format = ElementFormat(*(constant(code, u32) for code in transfer.own_format))
            self._selectors = constant(_IDENTITY, u32)
        self._size = select(descriptor.data_format == 0, 0, self.format.size)
        with when(self.format.is_reserved, likely=False):
            wave.stop(FaultKind.ILLEGAL_INSTRUCTION, constant(0, u32))

    def selector(self, component: int | Value) -> Value:
        return self._selectors.field(component * _SELECTOR_BITS, _SELECTOR_BITS)

    def element(self, lanes: Lanes) -> Access:
        return self.access(lanes, 4 * _COMPONENTS, Check.WHOLE)

    def _length(self, index: Value, offset: Value, size: int, check: Check) -> Value:
        last_byte = minimum(offset, -self._size) + self._size - 1
        return super()._length(index, last_byte, 1, check) * self._size


class _Dwords:
    """Four dwords for each lane, which a run-time index chooses from."""

    def __init__(self, lanes: Lanes, dwords: list[Value]) -> None:
        self._width = lanes.width
        self._address = stack(4 * _COMPONENTS * lanes.width)
        for index in range(_COMPONENTS):
            self[index] = dwords[index] if index < len(dwords) else constant(0, u32)

    def __getitem__(self, index: int | Value) -> Value:
        return load(self._address + index * 4 * self._width, u32, self._width)

    def __setitem__(self, index: int | Value, value: Value) -> None:
        store(self._address + index * 4 * self._width, value.broadcast(self._width))


def _fetch(buffer: _FormattedBuffer, lanes: Lanes, transfer: _Transfer) -> list[Value]:
    """The components that a load gives, each in a dword."""
    format = buffer.format
    memory, results = _Dwords(lanes, lanes.load(buffer.element(lanes))), _Dwords(lanes, [])
    with counting(constant(transfer.components, u32)) as index:
        selector = buffer.selector(index)
        component = format.component(selector % _COMPONENTS)
        results[index] = select(selector == _SELECT_ONE, format.one, 0)
        with when((selector >= _SELECT_FIRST) & (component.width != 0)):
            results[index] = format.decode(memory[component.dword], component)
        if transfer.first_half is not None:
            results[index] = format.narrow(results[index]).to(u32)
    return [results[index] for index in range(transfer.components)]


def _load(wave: Wave, transfer: _Transfer, data: Operand, sram_ecc: bool, coherent: bool) -> None:
    buffer = _FormattedBuffer(wave, transfer)
    if coherent:
        wave.fence()
    for lanes in wave.lanes(bulky=True):
        values = _fetch(buffer, lanes, transfer)
        if coherent:
            lanes.polled(buffer.element(lanes).address, values[0])
        if transfer.first_half is not None:
            if transfer.components % 2:
                last = data.plus(transfer.components // 2)
                transfers.write_half(lanes, last, values.pop(), transfer.first_half, sram_ecc)
            values = [low | high << 16 for low, high in zip(values[::2], values[1::2], strict=True)]
        for index, value in enumerate(values):
            lanes.write(data.plus(index), value)


def _load_to_lds(wave: Wave, transfer: _Transfer) -> None:
    buffer = _FormattedBuffer(wave, transfer)
    for lanes in wave.lanes(bulky=True):
        values = _fetch(buffer, lanes, transfer)
        lanes.store(transfers.lane_dword_in_lds(wave, lanes, transfer.operands.offset), values)


def _store(wave: Wave, transfer: _Transfer, data: Operand) -> None:
    """A store writes the whole element. A component that no register is selected for is 0."""
    buffer = _FormattedBuffer(wave, transfer)
    format = buffer.format
    for lanes in wave.lanes(bulky=True):
        values = _Dwords(
            lanes, [_read(lanes, transfer, data, n) for n in range(transfer.components)]
        )
        memory = _Dwords(lanes, [])
        with counting(constant(transfer.components, u32)) as index:
            selector, value = buffer.selector(index), values[index]
            component = format.component(selector % _COMPONENTS)
            is_first = constant(1, boolean)
            for earlier in range(transfer.components - 1):
                is_first &= (index <= earlier) | (buffer.selector(earlier) != selector)
            with when((selector >= _SELECT_FIRST) & (component.width != 0) & is_first):
                if transfer.first_half is not None:
                    value = format.widen(value.to(u16))
                memory[component.dword] |= format.encode(value, component)
        lanes.store(buffer.element(lanes), [memory[index] for index in range(_COMPONENTS)])


def _read(lanes: Lanes, transfer: _Transfer, data: Operand, index: int) -> Value:
    if transfer.first_half is None:
        return lanes.read(data.plus(index), u32)
    return lanes.read(data.plus(index // 2), u32) >> 16 * (index % 2 + transfer.first_half)


def _bind_load(transfer: _Transfer, binder: Binder) -> Form:
    if binder.fields.get("lds") and (transfer.components, transfer.first_half) == (1, None):
        return Form(_load_to_lds, (transfer,))
    traits = transfers.has_sram_ecc(binder), transfers.is_coherent(binder)
    return Form(_load, (transfer, transfers.data_register("vdata")(binder), *traits))


def _bind_store(transfer: _Transfer, binder: Binder) -> Form:
    return Form(_store, (transfer, transfers.data_register("vdata")(binder)))


def _bind(
    bind: Callable[[_Transfer, Binder], Form], count: int, first_half: int | None, binder: Binder
) -> Form:
    fields = binder.fields
    own_format = (fields["dfmt"], fields["nfmt"]) if "dfmt" in fields else None
    return bind(_Transfer(BufferOperands.of(binder), own_format, count, first_half), binder)


for _verb, _bind_verb in (("load", _bind_load), ("store", _bind_store)):
    register(f"buffer_{_verb}_format_d16_hi_x", partial(_bind, _bind_verb, 1, 1))
    for _letters in ("x", "xy", "xyz", "xyzw"):
        for _infix, _half in (("", None), ("d16_", 0)):
            _name = f"buffer_{_verb}_format_{_infix}{_letters}"
            register(f"{_name} t{_name}", partial(_bind, _bind_verb, len(_letters), _half))
