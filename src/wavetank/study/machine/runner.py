"""The runner of a study, which times some kernels and runs the rest functionally."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from wavetank.arithmetic import round_up
from wavetank.config import GpuConfig
from wavetank.device.clock import kernel_ns
from wavetank.device.process import Process
from wavetank.device.runner import Submission, Times, Treatment
from wavetank.device.sdma_queue import Transfer
from wavetank.device.timed.runner import TimedRunner
from wavetank.device.timed.timeline import Timeline
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.execution import Execution, Finished, Notice
from wavetank.study.machine.choice import Choice
from wavetank.study.machine.job import Course, Job
from wavetank.study.machine.sampling.sampler import Sampler
from wavetank.study.machine.solitude import Solitude
from wavetank.study.machine.stages import Stages
from wavetank.study.machine.warming import Undo, Warming
from wavetank.timing.gpu import TimedGpu

#: So many kernels before the first timed one let the program get ahead of the GPU again.
_UNHURRIED = 256
_MILLISECOND = 1_000_000


class Witness:
    """Hears of everything that reads or changes memory on the device. This one does nothing."""

    def begin(self, job: Job, *, timed: bool) -> int | None:
        """If it does the kernel's work itself, it returns how long that took."""
        return None

    def rehearsed(self, job: Job) -> None:
        """The kernel has run alone, and is about to be taken back and run again."""

    def end(self, job: Job) -> None:
        """The kernel's waves have all ended, and it has its times."""

    def moving(self, process: Process, piece: Transfer) -> AbstractContextManager[None]:
        return nullcontext()

    def transferred(self, space: AddressSpace, address: int, size: int) -> None:
        """A whole transfer into device memory has ended."""


class StudyRunner(TimedRunner):
    def __init__(
        self, configs: Sequence[GpuConfig], threads: int | None, choice: Choice, solitude: Solitude
    ) -> None:
        super().__init__(configs, Timeline(), threads)
        selection = choice.selection
        self.choice, self.witness, self.solitude = choice, Witness(), solitude
        anywhere = selection.kernel_regex is not None or selection.region is not None
        self.warming = Warming(anywhere=anywhere or selection.sample)
        if selection.skip_until:
            self.warming.goals.append(selection.skip_until)
        self._stages = Stages(self.timeline, threads)
        self._sampler = Sampler(configs, self._stages) if choice.selection.sample else None
        self._courses: dict[Job, Course[None]] = {}
        self._may_hurry = True
        self._said: list[Notice] = []

    @property
    def holds_time(self) -> bool:
        return self._stages.holder is not None

    def fileno(self) -> int:
        return self._stages.executor.fileno()

    def take_wake_up(self) -> None:
        self._said += self._stages.hear(self._stages.executor.notices())

    def submit(self, submission: Submission) -> Execution:
        job = Job(submission)
        self._courses[job] = self._course(job)
        self._pace(self.choice.position(submission))
        self._resume(job)
        return job

    def notices(self) -> list[Notice]:
        if not self._courses and not self._said:
            return self._stages.hear(super().notices())
        if self._stages.runs_functionally:
            self.take_wake_up()
        self._said += self._stages.hear(super().notices())
        holder = self._stages.holder
        for job in [holder, *self._courses] if holder else [*self._courses]:
            if job in self._courses:
                self._resume(job)
        # A job's interrupts come before its end.
        said, self._said = [*self._stages.hear(()), *self._said], []
        return said

    def cancel(self, execution: Execution, gpu: int) -> None:
        assert isinstance(execution, Job)
        if course := self._courses.pop(execution, None):
            course.close()
            execution.times = execution.times._replace(end_ns=self.timeline.now, timing=None)
            execution.conclude()

    def pause(self, execution: Execution, paused: bool) -> None:
        super().pause(execution, paused)
        self._stages.pause(execution, paused)

    def conclude(self, execution: Execution, gpu: int) -> Times:
        assert isinstance(execution, Job)
        return execution.times

    def close(self) -> None:
        self._stages.executor.close()
        super().close()

    def moving(self, process: Process, piece: Transfer) -> AbstractContextManager[None]:
        self.solitude.copies += 1
        return self.witness.moving(process, piece)

    def note_outside_write(self, gpu: int, space: AddressSpace, address: int, size: int) -> None:
        self.witness.transferred(space, address, size)
        if self._sampler:
            self._sampler.note_transfer(gpu, space, address, size)
        is_current = self.has_model(gpu) and not self.warming.is_behind(space)
        if self.choice.is_everything or is_current:
            super().note_outside_write(gpu, space, address, size)
        else:
            self.warming.history(gpu, space).add_transfer(address, size)

    def warm_model(self, gpu: int) -> TimedGpu:
        model = self.model(gpu)
        self.warming.catch_up(gpu, model)
        return model

    def _pace(self, position: int) -> None:
        """Far from the first timed kernel, the steps of simulated time are not worth taking."""
        timeline, goal = self.timeline, self.choice.selection.skip_until or 0
        self._may_hurry &= position < goal - _UNHURRIED and type(self.witness) is Witness
        if timeline.hurries and not self._may_hurry:
            # How the queues took turns may have shown in the clock.
            timeline.now = round_up(timeline.now, _MILLISECOND)
        timeline.hurries = self._may_hurry

    def _resume(self, job: Job) -> None:
        try:
            next(self._courses[job])
        except StopIteration:
            del self._courses[job]
            job.conclude()
            self._said.append(Finished(job))

    def _course(self, job: Job) -> Course[None]:
        position, chosen = self.choice.position(job.submission), self.choice.takes(job.submission)
        if job.submission.number is None:
            position -= 1  # It lies just before the next numbered kernel.
        if chosen:
            job.times = job.times._replace(treatment=Treatment.TIMING)
        yield from self._stages.turn()
        duration = self.witness.begin(job, timed=chosen)
        if duration is not None:
            job.times = Times(job.launch.start_ns, job.launch.start_ns + duration)
        else:
            try:
                if not chosen:
                    yield from self._fast_forward(job, position)
                elif self._sampler:
                    yield from self._sample(job, position, self._sampler)
                else:
                    yield from self._time(job)
            finally:
                self.witness.end(job)
        yield from self._stages.until(job.times.end_ns)

    def _time(self, job: Job) -> Course[None]:
        timing = yield from self._stages.in_model(job, self.warm_model(job.submission.gpu))
        span = (timing.start_ns, timing.end_ns) if timing else (job.times[0], self.timeline.now)
        job.times = Times(*span, timing, Treatment.TIMING)

    def _sample(self, job: Job, position: int, sampler: Sampler) -> Course[None]:
        kind, wanted = sampler.classify(job)
        if not wanted:
            yield from self._fast_forward(job, position)
            sampler.estimate(job, kind)
        elif part := sampler.part_to_time(job):
            recalled = self.warming.recall(job)
            yield from sampler.time_part(job, self.warm_model(job.submission.gpu), part)
            self.warming.remember(job, *recalled)
        else:
            yield from self._time(job)
        if wanted:
            sampler.learn(job, kind)
        sampler.note_launch(job, self.warming.known_footprint(job))

    def _fast_forward(self, job: Job, position: int) -> Course[None]:
        warming, start = self.warming, job.launch.start_ns
        may_lead_in = warming.may_lead_in(position) and not self.choice.paused
        alone = may_lead_in and not self._stages.runs_functionally
        undo = Undo(job, self.solitude) if alone else None
        recalled = warming.recall(job) if warming.is_wanted(position) else ()
        yield from self._stages.functionally(job)
        warming.count(job)
        if undo and undo.is_possible() and warming.affords(job, position):
            self.witness.rehearsed(job)
            undo.apply()
            yield from self._time(job)
            job.times = Times(start, job.times.end_ns)
            return
        ready_ns = warming.remember(job, *recalled) if warming.has_future(position) else 0
        config = self._configs[job.submission.gpu]
        overhead = config.command.start_ns + config.command.end_ns
        end = start + overhead + kernel_ns(config, job.wave_instructions, job.longest_wave)
        job.times = Times(start, max(end, ready_ns, self.timeline.now))
