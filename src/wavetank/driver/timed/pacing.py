"""Keeps the program and the GPUs in step on the simulated clock.

Time passes only while all the program's threads are asleep, and stops as soon as one has a reason
to wake. Threads that can go on at the same instant are let go one at a time. So what the program
submits, and when, does not depend on the host's speed, and its own computing takes no time.
"""

import errno
import math
import time
from collections.abc import Collection
from functools import partial

from wavetank.device.signals import CONDITIONS
from wavetank.device.timed.machine import TimedMachine
from wavetank.driver.calls import Call, Refusal, require
from wavetank.driver.host import ADDRESS_LIMIT
from wavetank.driver.loop import Loop
from wavetank.driver.pacing import Pacer
from wavetank.driver.protocol import NEVER, AlarmSetting, Kind, SignalWait
from wavetank.driver.session import Session
from wavetank.driver.timed.holds import Alarm, Blocked, Hold, Polling, Submitting, Waiting
from wavetank.driver.timed.repeatability import Repeatability
from wavetank.driver.timed.threads import Threads, processor_time

#: How long a thread that spins goes without a look, if nothing changes: while the GPUs work, and
#: while it can only be waiting for another thread.
_POLL_NS, _IDLE_POLL_NS = 20_000, 1_000_000
#: Processor time after which a thread that has submitted one of ROCr's kernels must be spinning.
_SPIN_NS = 2_000_000
#: A thread that was cancelled in its sleep never takes its alarm back.
_ALARM_GRACE_SECONDS = 1.0
#: For so long the GPUs may go on with no look at the sockets.
_ACTING_SECONDS = 0.01


class TimedPacer(Pacer):
    def __init__(self, machine: TimedMachine, loop: Loop, *, simulated_clocks: bool) -> None:
        super().__init__(machine, loop)
        self._gpus = machine
        self._threads = Threads()
        self._repeatability = Repeatability(machine.events)
        self._holds: list[Hold] = []
        #: Something has happened that a thread that polls may be waiting for.
        self._changed = False
        #: The GPUs go on whatever the threads do, until one of those that wait can go on too.
        self._impatient = False
        self._spinning_since_ns: int | None = None
        #: In real time: when the clock last moved, and when it will move though the GPUs are idle.
        self._moved, self._will_move = time.monotonic(), math.inf
        self.status.timed = 1
        self.status.simulated_clocks = simulated_clocks
        self.status.device_ns = machine.clock.now
        if (descriptor := machine.runner.fileno()) is not None:
            loop.watch(descriptor, machine.runner.take_wake_up)

    def step(self, sessions: Collection[Session]) -> None:
        self._holds = [hold for hold in self._holds if hold.session in sessions]
        self.status.driver_asleep = 1
        self._will_move = math.inf
        pids = [session.pid for session in sessions]
        still, answers = self._host_is_still(pids), Call.answers
        # A thread may have fallen asleep on a request that is yet to be read, and a time-out in
        # real time may wake one.
        heard = self._take_input(0)
        if (still and not heard and Call.answers == answers) or self._impatient:
            self._threads.note_rest()
            acted = self._act_while_still()
            self._impatient &= acted
        else:
            acted = self._impatient = self._threads.have_overstayed(pids) and self._give_up(pids)
        if acted or heard:
            self._last_activity = time.monotonic()
        else:
            timeout = max(0, min(self._sleep(), self._will_move - time.monotonic()))
            self._take_input(timeout if sessions else math.inf)

    def serve(self, session: Session, call: Call) -> None:
        now = self._host_ns
        match call.request.kind:
            case Kind.SUBMIT:
                unattended = self._impatient or bool(self._threads.ignored)
                self._repeatability.note_submission(unattended=unattended)
                cost = self._gpus.configs[0].command.submit_ns
                self._block(Submitting(session, now + cost, call))
            case Kind.IOCTL:
                self._block(Blocked(session, call.done_ns, call))
            case Kind.PAGES if residency := session.tables.residency:
                residency.take_touched(range(ADDRESS_LIMIT), now)
                call.reply.value = residency.host_ready_ns
            case Kind.POLL:
                self._block(Polling(session, None, call))
            case Kind.WAIT:
                self._wait(Waiting(session, None, call, call.view(SignalWait)))
            case Kind.ALARM:
                self._set_alarm(session, call.view(AlarmSetting))
            case _:
                raise Refusal(errno.EINVAL)

    @property
    def _host_ns(self) -> int:
        """The program's clock, which each reading puts a little ahead of the device's."""
        return max(int(self.status.host_ns), self._gpus.clock.now)

    def _block(self, hold: Blocked) -> None:
        hold.call.deferred = True
        self._holds.append(hold)

    def _wait(self, hold: Waiting) -> None:
        require(hold.wanted.condition in CONDITIONS)
        timeout = hold.wanted.timeout_ns
        if timeout < NEVER and hold.wanted.timeout_is_real:
            self._loop.call_later(timeout / 1e9, partial(self._time_out, hold))
        elif timeout < NEVER:
            hold.deadline_ns = self._host_ns + timeout
        self._block(hold)

    def _time_out(self, hold: Waiting) -> None:
        if hold in self._holds:
            self._holds.remove(hold)
            hold.look()
            hold.call.answer()
            self._threads.stir()

    def _set_alarm(self, session: Session, setting: AlarmSetting) -> None:
        self._holds = [
            hold
            for hold in self._holds
            if not (isinstance(hold, Alarm) and (hold.session, hold.key) == (session, setting.key))
        ]
        if setting.deadline_ns:
            seconds = (setting.deadline_ns - self._host_ns) / 1e9
            self._holds.append(Alarm(session, setting.deadline_ns, setting.key, seconds))
        else:
            self._repeatability.prompt()

    def _take_input(self, timeout: float) -> bool:
        polls = self._count_polls()
        if heard := self._loop.turn(timeout):
            self._changed |= self._count_polls() == polls
            self._threads.stir()
            self._last_activity = time.monotonic()
        return heard

    def _count_polls(self) -> int:
        return sum(isinstance(hold, Polling) for hold in self._holds)

    def _host_is_still(self, pids: Collection[int]) -> bool:
        """ROCr waits for some of its own kernels in a loop that the shim cannot get into."""
        asleep = self._threads.are_asleep(pids)
        if asleep or not self._gpus.serves_runtime:
            self._spinning_since_ns = None
            return asleep
        used = processor_time(pids)
        self._spinning_since_ns = self._spinning_since_ns or used
        return used - self._spinning_since_ns > _SPIN_NS

    def _give_up(self, pids: Collection[int]) -> bool:
        """A thread that stays awake may be spinning on something that only time can bring."""
        now = self._gpus.clock.now
        wanted = (
            self._gpus.turn(self._host_ns)
            or self._gpus.has_work
            or any(isinstance(hold, Polling) or hold.deadline_ns for hold in self._holds)
            or any(hold.is_due(now) for hold in self._holds)
        )
        if wanted:
            self._threads.ignore_awake(pids)
        return wanted

    def _act_while_still(self) -> bool:
        """Only an answer wakes a thread that sleeps. One that spins reacts to memory at once."""
        answers, deadline = Call.answers, time.monotonic() + _ACTING_SECONDS
        acted = going = self._act()
        spins = self._impatient or self._threads.ignored or self._spinning_since_ns is not None
        while going and Call.answers == answers and not spins:
            going = time.monotonic() < deadline and self._act()
        if Call.answers != answers:
            self._threads.stir()
        return acted

    def _act(self) -> bool:
        """Do the next thing, with the host still. False if only real time can bring one."""
        if self._gpus.turn(self._host_ns):
            self._changed = True
            self.status.device_ns = self._gpus.clock.now
        elif self._gpus.runner.holds_time:
            return False
        elif not self._release_one():
            return self._pass_time()
        self._repeatability.prompt()
        return True

    def _release_one(self) -> bool:
        self._update_polls()
        now = self._gpus.clock.now
        for hold in self._holds:
            if isinstance(hold, Blocked) and hold.is_due(now):
                self._holds.remove(hold)
                self._impatient = False
                self._changed |= not isinstance(hold, Polling)
                if not isinstance(hold, Submitting) and not self._gpus.has_kernels:
                    self._repeatability.end_stretch()
                hold.call.answer()
                return True
        return False

    def _update_polls(self) -> None:
        patience = _POLL_NS if self._gpus.has_work else _IDLE_POLL_NS
        for hold in self._holds:
            if isinstance(hold, Polling):
                hold.stale |= self._changed
                hold.deadline_ns = hold.deadline_ns or self._host_ns + patience
        self._changed = False

    def _pass_time(self) -> bool:
        gpus = self._gpus
        deadlines = (hold for hold in self._holds if hold.deadline_ns)
        first = min(deadlines, key=lambda hold: hold.deadline_ns or 0, default=None)
        if isinstance(first, Alarm) and first.is_due(gpus.clock.now):
            return self._await_sleeper(first)
        self._repeatability.go_on(has_work=gpus.has_work)
        if not gpus.has_work and not (first and self._has_really_passed(first)):
            return False
        gpus.run(first.deadline_ns if first else None)
        self.status.device_ns = gpus.clock.now
        self._moved = time.monotonic()
        return True

    def _await_sleeper(self, alarm: Alarm) -> bool:
        """Its time has come, and its thread will soon notice."""
        expected = max(alarm.began + alarm.seconds, self._moved)
        if gone := time.monotonic() > expected + _ALARM_GRACE_SECONDS:
            self._holds.remove(alarm)
        return gone

    def _has_really_passed(self, hold: Hold) -> bool:
        """Idle time passes no faster than real time: a thread may be waiting for the outside."""
        assert hold.deadline_ns is not None
        self._will_move = max(self._moved, hold.began) + (hold.deadline_ns - self._host_ns) / 1e9
        return time.monotonic() >= self._will_move
