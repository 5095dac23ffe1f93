"""Runs a recording on a machine, in memory of its own."""

import heapq
import select
import time
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterator

import numpy as np

from wavetank.arithmetic import round_up
from wavetank.device import events
from wavetank.device.aql_packets import PACKET_SIZE, AmdQueue, DispatchPacket
from wavetank.device.dispatcher import Dispatch, Origin, Status
from wavetank.device.failures import Failure
from wavetank.device.process import Process
from wavetank.device.queue import Queue, Ring
from wavetank.device.reports import wave_failure
from wavetank.device.timed.machine import TimedMachine
from wavetank.engine.address_space import AddressSpace, BadAddress, LocalMemory, Mapping
from wavetank.engine.native import sparse_memory
from wavetank.errors import WavetankError
from wavetank.study.checkpoint.file import Content
from wavetank.study.checkpoint.following.pages import Bytes
from wavetank.study.checkpoint.records import PAGE, AnnotationKind, Launch, Patch, Recording, Step
from wavetank.study.machine.rig import Rig

ANNOTATIONS: dict[AnnotationKind, type[events.Annotation]] = {
    "begin": events.RangeBegan,
    "end": events.RangeEnded,
    "mark": events.Marked,
}
_SECONDS_BETWEEN_LOOKS = 0.01
#: A kernel that has run so many times its recorded instructions, and so many more, waits for
#: something that will never come.
_RUNAWAY_FACTOR, _RUNAWAY_INSTRUCTIONS = 10, 200_000_000


class Playback:
    """Steps start in their recorded order, each after those that had ended before it began.

    A step also keeps its recorded distance from the last of those ends or starts. Unless it is
    one of `kept_areas`, an area is dropped after the last step that uses it.
    """

    def __init__(
        self,
        recording: Recording,
        read: Callable[[Content], bytes],
        *,
        kept_areas: Collection[int] = (),
    ) -> None:
        self._recording, self._read = recording, read
        self.spaces = [AddressSpace() for _ in recording.spaces]
        self._processes = [
            Process(stored.process, space, self)
            for stored, space in zip(recording.spaces, self.spaces, strict=True)
        ]
        #: Hears of each launch that has finished, with its step's place.
        self.on_end: Callable[[int, Step], None] = lambda index, step: None
        #: The numbered launches that did not run as many instructions as recorded.
        self.deviating: list[int] = []
        self._memory: dict[int, Bytes] = {}
        self._uses = Counter([*kept_areas, *(it for step in recording.steps for it in step.areas)])
        self._annotations = deque(recording.annotations)
        self._queues: set[tuple[int, int]] = set()
        self._running: dict[Dispatch, int] = {}
        #: The launches that no later step has had to wait for yet, by their recorded ends.
        self._unawaited: list[tuple[int, int, Dispatch]] = []

    def memory(self, number: int) -> Bytes:
        """That of an area."""
        if number not in self._memory:
            area = self._recording.areas[number]
            memory = sparse_memory(round_up(area.size, PAGE))
            self._memory[number] = np.frombuffer(memory, np.uint8)
            for patch in area.initial:
                self._patch([number], patch)
        return self._memory[number]

    def run(self, rig: Rig) -> None:
        """Raises `Failure` if a launch is impossible or faults."""
        machine = rig.machine
        assert isinstance(machine, TimedMachine)
        machine.clock.now = max(machine.clock.now, self._recording.start_ns)
        for process, content in self._recording.code:
            machine.events.publish(events.CodeLoaded(process, self._read(content)))
        for _ in self._steps(rig, machine):
            self._wait(machine)

    def interrupt(self, hint: int) -> None:
        """No program is there to be woken."""

    def queue_failed(self, queue: Queue, failure: Failure) -> None:
        """The queues are empty."""

    def _steps(self, rig: Rig, machine: TimedMachine) -> Iterator[None]:
        """Yields whenever it has to wait."""
        then, now = self._recording.start_ns, machine.clock.now
        last = rig.choice.selection.exit_after
        for index, step in enumerate(self._recording.steps):
            launch = step.launch
            if launch and launch.number is not None and last is not None and launch.number > last:
                continue
            if launch and (launch.talks or not launch.finished):
                self._prepare(machine, step)
                self._release(step)
                rig.boundaries.pass_over(launch.number)
                continue
            while self._unawaited and self._unawaited[0][0] <= step.start_ns:
                recorded_end, _, dispatch = heapq.heappop(self._unawaited)
                while dispatch in self._running:
                    yield
                then, now = max(then, recorded_end), max(now, dispatch.end_ns)
            due = now + step.start_ns - then
            while machine.runner.holds_time or not machine.timeline.reached(due):
                yield
            then, now = step.start_ns, machine.clock.now
            self._prepare(machine, step)
            if launch:
                dispatch = self._start(machine, step, launch)
                self._running[dispatch] = index
                heapq.heappush(self._unawaited, (step.end_ns, index, dispatch))
                self._collect()
            else:
                self._release(step)
        while self._running:
            yield
        self._annotate(machine, None)

    def _wait(self, machine: TimedMachine) -> None:
        """The steps have just asked the clock for their next instant, if they need one."""
        due = machine.timeline.next_ns
        was_held = machine.runner.holds_time
        progressed = machine.turn(machine.clock.now)
        if self._collect() or progressed or was_held != machine.runner.holds_time:
            return
        if not was_held and (due or machine.has_work):
            machine.run(due)
        elif (descriptor := machine.runner.fileno()) is not None:
            select.select([descriptor], [], [], _SECONDS_BETWEEN_LOOKS)

    def _prepare(self, machine: TimedMachine, step: Step) -> None:
        space = self.spaces[step.space]
        for number in step.areas:
            area, memory = self._recording.areas[number], self.memory(number)
            backing = LocalMemory(memory.ctypes.data, memory)
            found = space.find(area.address)
            if not found or found.backing.owner is not memory or found.size != area.size:
                details = area.writable, area.label, area.home, area.uncached
                space.add(Mapping(area.address, area.size, backing, *details))
        for patch in step.patches:
            self._patch(step.areas, patch)
        if step.changes_code:
            self._processes[step.space].invalidate_code()
        if step.transfer and (target := space.find(step.transfer[0])) and target.home is not None:
            machine.runner.note_outside_write(target.home, space, *step.transfer)

    def _patch(self, areas: list[int], patch: Patch) -> None:
        content = np.frombuffer(self._read(patch.content), np.uint8)
        for number in areas:
            memory = self._memory[number]
            offset = patch.address - self._recording.areas[number].address
            first, last = max(offset, 0), min(offset + len(content), len(memory))
            if first < last:
                memory[first:last] = content[first - offset : last - offset]

    def _start(self, machine: TimedMachine, step: Step, launch: Launch) -> Dispatch:
        if launch.number is not None:
            self._annotate(machine, launch.number)
        process, gpu = self._processes[step.space], self._recording.spaces[step.space].gpu
        self._show_queue(machine, step.space, launch.queue_address)
        place = launch.queue_address, launch.packet_address, launch.dispatch_id
        try:
            content = process.space.read(launch.packet_address, PACKET_SIZE)
            packet = DispatchPacket.from_buffer_copy(content)
            return machine.dispatcher.start(packet, Origin(process, gpu, *place), launch.number)
        except BadAddress as error:
            raise WavetankError(f"the recording lacks a launch's memory: {error}") from None

    def _show_queue(self, machine: TimedMachine, space: int, address: int) -> None:
        """Listeners know a launch by its queue. This one stays empty, in memory of its own."""
        if (space, address) not in self._queues:
            self._queues.add((space, address))
            stored, own, memory = self._recording.spaces[space], AddressSpace(), np.zeros(PAGE)
            own.map(address, PAGE, LocalMemory(memory.ctypes.data, memory))
            indices = AmdQueue.read_dispatch_id, AmdQueue.write_dispatch_id
            ring = Ring(address, PACKET_SIZE, *(address + it.offset for it in indices))
            machine.create_aql_queue(Process(stored.process, own, self), stored.gpu, ring)

    def _annotate(self, machine: TimedMachine, number: int | None) -> None:
        """Publish those before a kernel, or else all."""
        while self._annotations and (number is None or self._annotations[0].next_kernel <= number):
            it = self._annotations.popleft()
            what = it.process, it.thread, it.name, it.id, it.nested
            when = machine.clock.now, time.monotonic_ns(), it.next_kernel
            machine.events.publish(ANNOTATIONS[it.kind](*what, *when))

    def _collect(self) -> bool:
        """Take note of the launches that have ended, and say whether any has."""
        count = len(self._running)
        for dispatch, index in list(self._running.items()):
            step, instructions = self._recording.steps[index], dispatch.execution.wave_instructions
            recorded = step.launch.wave_instructions if step.launch else 0
            if dispatch.status is Status.FAULTED:
                raise wave_failure(dispatch)
            if instructions > _RUNAWAY_FACTOR * recorded + _RUNAWAY_INSTRUCTIONS:
                raise WavetankError(
                    f"kernel {dispatch.number}, {dispatch.kernel.name}, waits for something that "
                    "the recording does not have, such as the program or more compute units"
                )
            if dispatch.status is not Status.RUNNING:
                del self._running[dispatch]
                if dispatch.number is not None and instructions != recorded:
                    self.deviating.append(dispatch.number)
                self.on_end(index, step)
                self._release(step)
        return len(self._running) < count

    def _release(self, step: Step) -> None:
        self._uses.subtract(step.areas)
        space = self.spaces[step.space]
        for number in step.areas:
            if not self._uses[number]:
                area, memory = self._recording.areas[number], self._memory.pop(number)
                if (found := space.find(area.address)) and found.backing.owner is memory:
                    space.unmap(found.address, found.size)
