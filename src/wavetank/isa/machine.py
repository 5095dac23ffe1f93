"""The wave as semantics see it. A back end implements this, and every method emits code."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from wavetank.arithmetic import divide_up
from wavetank.ir.memory import Variable
from wavetank.ir.types import Type
from wavetank.ir.values import Value
from wavetank.isa.operands import Operand
from wavetank.isa.stops import FaultKind


class Space(Enum):
    """What an access's addresses may reach."""

    GLOBAL = auto()
    #: Global memory, and the wave's scratch at its base address.
    BUFFER = auto()
    #: Global memory, and LDS and scratch through their apertures.
    FLAT = auto()
    #: Addresses are u32. Out of range, a load gives 0 and a store is dropped.
    LDS = auto()


class Access(NamedTuple):
    """One access by each active lane."""

    space: Space
    address: Value
    #: In bytes: 1, 2 or a multiple of 4.
    size: int
    #: For each lane, how many of those bytes are in range. The rest load as 0 and are not stored.
    length: Value | None = None
    #: In swizzled memory, the distance from one dword of a lane to its next. Otherwise 4.
    pitch: Value | None = None
    #: An atomic that changes nothing and returns 0 where memory is uncached.
    needs_l2: bool = False

    @property
    def dwords(self) -> int:
        """The registers that a lane's bytes take."""
        return divide_up(self.size, 4)


class State(Enum):
    """A wave's 32-bit state outside its register files."""

    MODE = "mode"
    TRAP_STATUS = "trap_status"
    #: The round of a global wave sync that the wave waits to end, or 0.
    SYNC_ROUND = "sync_round"
    LDS_SIZE = "lds_size"
    WAVE_IN_GROUP = "index"


class Placement(NamedTuple):
    """Where a wave would run on the real GPU."""

    die: Value
    #: On that die.
    shader_engine: Value
    compute_unit: Value


class Lanes(ABC):
    """Some neighbouring lanes of a wave. Their values are vectors that are `width` wide."""

    width: int
    #: Each lane's number in the wave, as u32.
    index: Value
    #: The lanes that take part.
    active: Value

    @abstractmethod
    def only(self, mask: Value) -> "Lanes":
        """The same lanes, of which fewer take part."""

    @abstractmethod
    def read(self, operand: Operand, type: Type) -> Value:
        """A register's low bits, or a pair. A scalar is as it was when the instruction began."""

    def isolated(self, bits: Value) -> Value:
        """A float's bits, with their origin hidden from the optimiser, which would change NaNs."""
        return bits

    @abstractmethod
    def write(self, operand: Operand, value: Value) -> None:
        """Set the active lanes of a vector register, or of a pair."""

    @abstractmethod
    def flags(self, operand: Operand) -> Value:
        """These lanes' bits of a scalar register pair, as booleans."""

    @abstractmethod
    def collect(self, mask: Variable, flags: Value) -> None:
        """Set these lanes' bits of a u64 where they are active and their flag is true."""

    @abstractmethod
    def load(self, access: Access) -> list[Value]:
        """The dwords at each address. One or two bytes are extended with zeros."""

    @abstractmethod
    def store(self, access: Access, dwords: Sequence[Value]) -> None:
        """Where lanes collide, the highest wins."""

    @abstractmethod
    def update(self, access: Access, operation: Callable[..., Value], *operands: Value) -> Value:
        """Lane by lane, atomically store `operation(old, *operands)`. Return the old bits."""

    @abstractmethod
    def polled(self, address: Value, value: Value) -> None:
        """Tell the scheduler that these lanes read something that others may be about to change."""


class Wave(ABC):
    """One wave, in the middle of one instruction."""

    @abstractmethod
    def read(self, operand: Operand, type: Type) -> Value:
        """A scalar register's low bits, a pair, or a constant."""

    @abstractmethod
    def write(self, operand: Operand, value: Value) -> None:
        """Set a scalar register or a pair, or one register for each lane of a vector."""

    @abstractmethod
    def lanes(self, *, bulky: bool = False) -> Iterator[Lanes]:
        """Yield lanes until the caller's loop body has covered all that EXEC enables.

        Unless the body is `bulky`, it may be emitted twice, for speed, and may be begun again at
        a load or a store. So it writes registers last, and has no atomics.
        """

    @abstractmethod
    def all_lanes(self) -> Lanes:
        """The whole wave at once with every lane active, whatever EXEC is."""

    @abstractmethod
    def scalar_unit(self) -> Lanes:
        """One active lane that has no registers, for scalar accesses to memory."""

    @abstractmethod
    def register_address(self, operand: Operand) -> Value:
        """A host pointer to a vector register's 64 dwords. The next register follows them."""

    @abstractmethod
    def state(self, state: State) -> Value: ...

    @abstractmethod
    def set_state(self, state: State, value: Value) -> None:
        """A change of the mode takes effect at the next jump."""

    @abstractmethod
    def placement(self) -> Placement: ...

    @abstractmethod
    def cycles(self) -> Value:
        """The shader clock, as u64."""

    @abstractmethod
    def nanoseconds(self) -> Value:
        """The same moment on the device's clock, as u64."""

    @abstractmethod
    def stall(self, cycles: Value) -> None:
        """Let time pass for this wave."""

    @abstractmethod
    def polled_clock(self) -> None:
        """Tell the scheduler that the wave read a clock, and so may be waiting for a time."""

    @abstractmethod
    def next_pc(self) -> Value: ...

    @abstractmethod
    def branch(self, dwords: Operand, *, backward: bool) -> None:
        """Go on at a signed distance from the next instruction."""

    @abstractmethod
    def jump(self, pc: Value) -> None: ...

    @abstractmethod
    def barrier(self) -> None:
        """Go on at the next instruction once the group's other waves have arrived or ended."""

    @abstractmethod
    def wait(self, *, retry: bool = False) -> None:
        """Let other waves run, then go on at the next instruction, or at this one."""

    @abstractmethod
    def before_lock(self) -> None:
        """This instruction may take a lock: put it off if other waves should run first.

        On hardware, groups that start together make their first loads before any has a lock.
        """

    @abstractmethod
    def end(self) -> None: ...

    @abstractmethod
    def stop(self, kind: FaultKind, code: Value) -> None:
        """End the whole launch with a fault."""

    @abstractmethod
    def interrupt(self, payload: Value) -> None:
        """Interrupt the host."""

    @abstractmethod
    def refresh_code(self) -> None:
        """Take note of instructions that have changed in memory, from the next jump on."""

    @abstractmethod
    def fence(self) -> None:
        """Make this wave's stores visible everywhere before its next load."""

    @abstractmethod
    def update_global_sync(self, resource: Value, operation: Callable[[Value], Value]) -> Value:
        """Atomically change the u64 behind one of 64 GWS resources. Return what it held."""
