"""A run in a guest to a plan: its choice of kernels, and checkpoints of the whole machine."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version

import msgspec

from wavetank.config import GpuConfig
from wavetank.device.events import CheckpointRequested, EventStream
from wavetank.engine.address_space import BadAddress
from wavetank.errors import UsageError, WavetankError
from wavetank.guest.options import may_use_kvm
from wavetank.guest.run import GuestRun, Job
from wavetank.guest.snapshot import MachineState, Pieces, Snapshot
from wavetank.messages import say
from wavetank.study.checkpoint import excuses, records
from wavetank.study.checkpoint.destination import Destination
from wavetank.study.checkpoint.file import Checkpoint
from wavetank.study.checkpoint.gpu import parameters_of
from wavetank.study.checkpoint.program import describe_program, difference
from wavetank.study.machine.boundary import Boundary
from wavetank.study.machine.rig import Rig
from wavetank.study.machine.solitude import Company
from wavetank.study.plan import Plan, Saving

#: The parameters that the guest's driver and runtime have read, and sized things by.
_KNOWN_TO_GUEST = (
    "cu.count",
    "cu.per_shader_engine",
    "cu.per_die",
    "cu.simds",
    "cu.waves_per_simd",
    "lds.size",
    "memory.capacity",
    "pci.device_id",
)


def run_in_guest(
    job: Job,
    plan: Plan,
    restored: Snapshot | None,
    destination: Destination | None,
    threads: int | None,
    listeners: Sequence[Callable[[EventStream], None]],
) -> int:
    """Return the program's exit status, or the negated signal that ended it."""
    first = plan.restoring.index.number if plan.restoring else 0
    rig = Rig(
        [job.gpu],
        plan.selection,
        timing=job.mode == "timing",
        threads=threads,
        witnessed=False,
        first_kernel=first,
        solitude=Company(),
    )
    rig.machine.dispatcher.numbering.next_number = first
    run, saver = GuestRun(job, rig.machine, restored), None
    if plan.saving and destination:
        saver = _Saver(job, rig, run, plan.saving, destination)
    elif restored:
        rig.machine.events.subscribe(CheckpointRequested, lambda request: request.go_on())
    with rig.machine:
        for listen in listeners:
            listen(rig.machine.events)
        with run:
            status = run.run()
    if saver:
        saver.conclude(status)
    for complaint in rig.choice.complaints() if status == 0 else ():
        say(complaint)
    return status


def snapshot_in(checkpoint: Checkpoint, job: Job) -> Snapshot:
    """Raises unless the job can go on from it."""
    index, name = checkpoint.index, checkpoint.name
    assert index.guest
    try:
        state = msgspec.msgpack.decode(checkpoint.read(index.guest.state), type=MachineState)
    except msgspec.DecodeError as error:
        raise checkpoint.damaged(f"the machine's state is malformed: {error}") from None
    if reason := difference(index.program, describe_program(job.path, job.command)):
        raise WavetankError(f"the checkpoint {name} cannot be restored: {reason}")
    if state.working_folder != os.getcwdb():
        folder = os.fsdecode(state.working_folder)
        raise WavetankError(
            f"the checkpoint {name} can be restored only where it was made: {folder}"
        )
    if state.board.kvm and not may_use_kvm(job.options):
        raise WavetankError(f"the checkpoint {name} was made with KVM, and needs it")
    _check_gpu(checkpoint, job.gpu)
    ram = _read(checkpoint, index.guest.ram, state.board.memory_gib << 30)
    gpu_memory = _read(checkpoint, index.guest.gpu_memory, job.gpu.memory.capacity)
    return Snapshot(state, ram, gpu_memory)


def _check_gpu(checkpoint: Checkpoint, gpu: GpuConfig) -> None:
    recorded, present = checkpoint.index.gpu, parameters_of(gpu)
    for key in _KNOWN_TO_GUEST:
        if recorded.get(key) != present[key]:
            raise UsageError(
                f"{key} cannot change: the guest in the checkpoint {checkpoint.name} "
                f"knows it as {recorded.get(key)}"
            )


def _read(
    checkpoint: Checkpoint, stored: list[records.Stored], size: int
) -> Iterator[tuple[int, bytes]]:
    for piece in stored:
        content = checkpoint.read(piece.content)
        if piece.offset + len(content) > size:
            raise checkpoint.damaged(str(BadAddress(piece.offset, write=True)))
        yield piece.offset, content


class _Saver:
    """Holds back the kernels after the checkpoint, from its beginning until it has been written."""

    def __init__(
        self, job: Job, rig: Rig, run: GuestRun, saving: Saving, destination: Destination
    ) -> None:
        self._job, self._rig, self._run = job, rig, run
        self._saving, self._destination = saving, destination
        self._program = describe_program(job.path, job.command)
        self._number = saving.at_kernel
        self._request: CheckpointRequested | None = None
        self._first_held = math.inf
        self._is_written = False
        dispatcher = rig.machine.dispatcher
        admits = dispatcher.admits
        dispatcher.admits = lambda it: admits(it) and (it is None or it < self._first_held)
        rig.machine.events.subscribe(CheckpointRequested, self._requested)
        if self._number is not None:
            rig.boundaries.add(Boundary(self._number, self._arrive, self._stalled))

    def conclude(self, status: int) -> None:
        if self._is_written:
            return
        if status != 0:
            say(excuses.ENDED_EARLY)
        elif self._number is None:
            raise excuses.never_asked()
        else:
            raise excuses.not_reached(self._number, self._rig.choice.how_far)

    def _requested(self, request: CheckpointRequested) -> None:
        if self._number is None:
            self._number, self._request = request.next_kernel, request
            self._arrive()
            return
        if self._saving.at_kernel is None:
            say(excuses.only_one(request.next_kernel))
        request.go_on()

    def _arrive(self) -> None:
        self._first_held = self._number or 0
        self._run.checkpoint(self._store)

    def _stalled(self) -> None:
        raise excuses.no_boundary(self._number)

    def _store(self, snapshot: Snapshot) -> None:
        writer, number = self._destination.writer, self._rig.choice.next_number

        def stored(pieces: Pieces) -> list[records.Stored]:
            return [records.Stored(offset, writer.add(content)) for offset, content in pieces]

        state = writer.add(msgspec.msgpack.encode(snapshot.state))
        guest = records.Guest(state, stored(snapshot.ram), stored(snapshot.gpu_memory))
        head = version("wavetank"), self._program, parameters_of(self._job.gpu), 1, number
        self._destination.publish(records.Index(*head, complete=True, guest=guest))
        say(f"the checkpoint of the whole machine at kernel {number} is in {self._saving.folder}")
        self._first_held, self._is_written = math.inf, True
        if self._request:
            self._request.go_on()
