"""Loads, stores and atomics between vector registers and memory, whatever forms the address."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

from wavetank.arithmetic import divide_up
from wavetank.ir.types import u32
from wavetank.ir.values import Value
from wavetank.isa.machine import Access, Lanes, Space, Wave
from wavetank.isa.operands import M0, Binder, Operand
from wavetank.isa.semantics.memory.atomics import Atomic, swap, swap_if_equal

#: Takes lanes and a size in bytes. Returns the accesses that cover those bytes, in order.
Locate = Callable[[Lanes, int], Sequence[Access]]


class Addressing(NamedTuple):
    """An encoding's way to form addresses, with one instruction's operands."""

    function: Callable[..., Locate]
    arguments: tuple[Hashable, ...]
    #: Its code is long.
    bulky: bool = False

    def begin(self, wave: Wave) -> Locate:
        """Do the part that is the same for all lanes."""
        return self.function(wave, *self.arguments)


class Data(NamedTuple):
    """What an access moves."""

    size: int
    signed: bool = False
    #: The half of the register that it fills or comes from, if it is not the whole.
    half: int | None = None


_DWORDS = {"dword": Data(4)} | {f"dwordx{count}": Data(4 * count) for count in (2, 3, 4)}
_NARROW = {"ubyte": Data(1), "sbyte": Data(1, True), "ushort": Data(2), "sshort": Data(2, True)}

#: By the ends of the FLAT and MUBUF opcodes' names.
LOADS_TO_LDS = _NARROW | {"dword": Data(4)}
LOADS = (_DWORDS | _NARROW) | {
    f"{name.replace('ushort', 'short')}_d16{suffix}": _NARROW[name]._replace(half=half)
    for name in ("ubyte", "sbyte", "ushort")
    for half, suffix in enumerate(("", "_hi"))
}
STORES = _DWORDS | {
    f"{name}{suffix}": Data(size, half=half)
    for name, size in (("byte", 1), ("short", 2))
    for suffix, half in (("", None), ("_d16_hi", 1))
}


def data_register(field: str) -> Callable[[Binder], Operand]:
    """A vector register, or an accumulation register where the target and the acc bit say so."""

    def bind(binder: Binder) -> Operand:
        accumulator = binder.target.unified_registers and binder.fields["acc"]
        return binder.vector(binder.fields[field], accumulator)

    return bind


def has_sram_ecc(binder: Binder) -> bool:
    return binder.target.sram_ecc


def is_coherent(binder: Binder) -> bool:
    """Whether a load goes past the first cache, as volatile and atomic loads do."""
    return bool(binder.fields["glc"] or binder.fields.get("scc"))


def write_half(lanes: Lanes, register: Operand, value: Value, half: int, sram_ecc: bool) -> None:
    """With SRAM ECC the hardware cannot write half a register, and zeroes the other half."""
    placed = (value & 0xFFFF) << 16 * half
    lanes.write(
        register,
        placed if sram_ecc else placed | lanes.read(register, u32) & ~(0xFFFF << 16 * half),
    )


def _fetch(lanes: Lanes, accesses: Sequence[Access], data: Data) -> list[Value]:
    dwords = [dword for access in accesses for dword in lanes.load(access)]
    return [dwords[0].signed.field(0, 8 * data.size).bits] if data.signed else dwords


def load(
    wave: Wave, where: Addressing, data: Data, destination: Operand, sram_ecc: bool, coherent: bool
) -> None:
    locate = where.begin(wave)
    if coherent:
        wave.fence()
    for lanes in wave.lanes(bulky=where.bulky):
        accesses = locate(lanes, data.size)
        dwords = _fetch(lanes, accesses, data)
        if coherent:
            lanes.polled(accesses[0].address, dwords[0])
        if data.half is not None:
            write_half(lanes, destination, dwords[0], data.half, sram_ecc)
        else:
            for index, dword in enumerate(dwords):
                lanes.write(destination.plus(index), dword)


def lane_dword_in_lds(wave: Wave, lanes: Lanes, offset: Operand) -> Access:
    """Each lane's own dword, from where M0 and the instruction's offset point."""
    start = (wave.read(M0, u32) & 0xFFFF) + wave.read(offset, u32)
    return Access(Space.LDS, lanes.index * 4 + start, 4)


def load_to_lds(wave: Wave, where: Addressing, data: Data, offset: Operand) -> None:
    locate = where.begin(wave)
    for lanes in wave.lanes(bulky=True):
        dwords = _fetch(lanes, locate(lanes, data.size), data)
        lanes.store(lane_dword_in_lds(wave, lanes, offset), dwords)


def store(wave: Wave, where: Addressing, data: Data, source: Operand) -> None:
    locate = where.begin(wave)
    for lanes in wave.lanes(bulky=where.bulky):
        dwords = [lanes.read(source.plus(i), u32) for i in range(divide_up(data.size, 4))]
        if data.half:
            dwords = [dwords[0] >> 16]
        for access in locate(lanes, data.size):
            count = access.dwords
            lanes.store(access, dwords[:count])
            dwords = dwords[count:]


def update(
    wave: Wave, where: Addressing, atomic: Atomic, destination: Operand | None, *sources: Operand
) -> None:
    if destination is not None and atomic.function in (swap, swap_if_equal):
        wave.before_lock()
    locate, type = where.begin(wave), atomic.type
    for lanes in wave.lanes(bulky=True):
        (access,) = locate(lanes, type.size)
        access = access._replace(needs_l2=atomic.needs_l2)
        old = lanes.update(access, atomic.apply, *(lanes.read(s, type.unsigned) for s in sources))
        if destination is not None:
            lanes.write(destination, old)
            if access.space is not Space.LDS:
                lanes.polled(access.address, old)
