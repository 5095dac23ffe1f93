"""How a consumer puts handlers of its own in place of the engine's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from wavetank.engine.address_space import AddressSpace
    from wavetank.engine.execution import Execution
    from wavetank.engine.handlers.records import Prepared
    from wavetank.engine.state import WorkerState
    from wavetank.isa.operands import Context


class Instrument(Protocol):
    """An instrumented program runs on handlers only. Any thread may call these.

    The `instrument` fields of a wave and of a worker are its own, and so is a record's `step`.
    """

    def begin(self, execution: Execution) -> None:
        """A launch has been submitted, and none of its waves has run."""

    def prepare(self, space: AddressSpace, pc: int, code: bytes, context: Context) -> Prepared:
        """The record for the instruction at this address."""

    def attach(self, worker: WorkerState, execution: Execution) -> None:
        """The worker is about to run the execution's waves."""

    def detach(self, worker: WorkerState) -> None:
        """The worker has stopped running them."""
