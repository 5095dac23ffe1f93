"""The program in the guest, as the host has it through the agent."""

import os
import socket
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from wavetank.device.machine import Machine
from wavetank.driver.annotations import Annotations, range_ids
from wavetank.driver.calls import Call
from wavetank.driver.environment import guest_environment
from wavetank.driver.loop import Loop
from wavetank.driver.m5ops import M5ops
from wavetank.driver.protocol import Kind as CallKind
from wavetank.driver.protocol import Reply
from wavetank.driver.simulation import MODE_VARIABLE
from wavetank.guest import agent, streams
from wavetank.guest.agent import Kind


@dataclass
class ProgramState:
    """What the host must know of the agent, at a checkpoint too."""

    #: The terminal's keys go to the guest as they are.
    interactive: bool = False
    #: The agent has room for more of standard input.
    wants_input: bool = False
    #: The calls that have not been answered.
    calls: set[int] = field(default_factory=set)
    #: The beginning of a message.
    received: bytearray = field(default_factory=bytearray)


class _GuestCall(Call):
    def __init__(self, program: "GuestProgram", number: int, message: bytes) -> None:
        super().__init__(program.channel, message, ())
        self._reply = partial(program.reply, number)

    def answer(self, error: int = 0) -> None:
        self.reply.error = error
        self._reply(bytes(self.reply))


class GuestProgram:
    def __init__(self, channel: socket.socket, loop: Loop, machine: Machine) -> None:
        self.channel, self._loop, self._machine = channel, loop, machine
        self.state = ProgramState()
        #: The agent has been heard from.
        self.is_ready = False
        #: None while it runs, and the negated signal if one has ended it.
        self.status: int | None = None
        self.is_settled = False
        #: Signals that the agent has yet to pass on.
        self.undelivered = 0
        self._input = streams.Input(loop, self._send_input)
        #: What is for the agent waits here for the channel, and all the while that it is `_held`.
        self._outgoing, self._held = bytearray(), bytearray()
        self._holds = False
        self._range_ids = range_ids()
        self._processes: dict[int, tuple[Annotations, M5ops]] = {}
        channel.setblocking(False)

    def close(self) -> None:
        self._input.close()
        for annotations, _ in self._processes.values():
            annotations.close()

    def start(self, path: Path, command: Sequence[str], mode: str) -> None:
        variables = guest_environment(agent.SOCKET_NAME) | {MODE_VARIABLE: mode}
        environment = {os.fsencode(name): os.fsencode(value) for name, value in variables.items()}
        os.umask(umask := os.umask(0))
        terminals = streams.terminals()
        how = terminals, streams.terminal_size(), streams.outputs_are_one()
        what = bytes(path.absolute()), list(map(os.fsencode, command)), environment
        self._send(Kind.START, *what, os.getcwdb(), umask, *how)
        self.state.interactive, self.state.wants_input = terminals[0], True
        self._attach()

    def restore(self, state: ProgramState) -> None:
        """Go on from a checkpoint, whose own call is among those that now return."""
        self.state, self.is_ready = state, True
        for number in list(state.calls):
            self.reply(number, bytes(Reply()))
        self.resize()
        self._attach()

    def signal(self, number: int, *, to_group: bool) -> None:
        self.undelivered += 1
        self._send(Kind.SIGNAL, int(number), to_group)

    def resize(self) -> None:
        self._send(Kind.RESIZE, streams.terminal_size())

    def finish(self) -> None:
        self.release()
        self._send(Kind.FINISH)

    def reply(self, number: int, message: bytes) -> None:
        self._send(Kind.REPLY, number, message)
        if not self._holds:
            self.state.calls.discard(number)

    def settle(self) -> None:
        """Once it `is_settled`, nothing is on its way to the guest, until `release`."""
        self._input.withdraw()
        self._send(Kind.SETTLE)
        self.is_settled, self._holds = False, True

    def release(self) -> None:
        self._holds = False
        for kind, *fields in agent.unpack(self._held):
            if kind == Kind.REPLY:
                self.reply(*fields)
            else:
                self._send(kind, *fields)
        if self.state.wants_input:
            self._input.ask()

    def receive(self) -> bool:
        """Say whether there was anything. Raises `ConnectionError` if QEMU has gone."""
        try:
            data = self.channel.recv(4 * agent.CHUNK)
        except BlockingIOError:
            return False
        if not data:
            raise ConnectionResetError
        self.state.received += data
        self.take_messages()
        return True

    def take_messages(self) -> None:
        for message in agent.unpack(self.state.received):
            self._hear(*message)

    def _attach(self) -> None:
        if self.state.interactive:
            self._input.pass_every_key()
        self.release()

    def _send(self, kind: Kind, *fields: object) -> None:
        (self._held if self._holds else self._outgoing).extend(agent.pack(kind, *fields))
        self._flush()

    def _flush(self) -> None:
        """It must not wait: the guest may be waiting for the GPU."""
        try:
            while self._outgoing:
                del self._outgoing[: self.channel.send(self._outgoing)]
        except BlockingIOError:
            self._loop.call_later(0.005, self._flush)

    def _send_input(self, data: bytes) -> None:
        self.state.wants_input = False
        self._send(Kind.INPUT, data)

    def _hear(self, kind: int, *fields: Any) -> None:
        match kind:
            case Kind.READY:
                self.is_ready = True
            case Kind.OUTPUT if not streams.write_output(*fields):
                self._send(Kind.CLOSE, fields[0])
            case Kind.TAKEN:
                self.state.wants_input = True
                if not self._holds:
                    self._input.ask()
            case Kind.SIGNALLED:
                self.undelivered -= 1
            case Kind.CALL:
                self._serve(*fields)
            case Kind.SETTLED:
                self.is_settled = True
            case Kind.EXIT if self.status is None:
                (self.status,) = fields

    def _serve(self, number: int, process: int, message: bytes) -> None:
        self.state.calls.add(number)
        call = _GuestCall(self, number, message)
        if process not in self._processes:
            annotations = Annotations(self._machine, process, self._range_ids)
            self._processes[process] = annotations, M5ops(self._machine, annotations)
        annotations, m5ops = self._processes[process]
        (m5ops if call.request.kind == CallKind.M5OP else annotations).serve(call)
        if not call.deferred:
            call.answer()
