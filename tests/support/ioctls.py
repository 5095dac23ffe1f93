"""The driver with no program: a file stands for the program's memory, and ioctls are calls."""

import ctypes
import fcntl
import os
import socket
from contextlib import ExitStack, closing, contextmanager
from ctypes import sizeof

from tests.support import device
from wavetank.config import load_gpu
from wavetank.driver.calls import Call, Refusal
from wavetank.driver.files import KFD_DEVICE
from wavetank.driver.host import HostMemory
from wavetank.driver.ioctls.table import dispatch
from wavetank.driver.loop import Loop
from wavetank.driver.protocol import Reply, Request
from wavetank.driver.session import Session
from wavetank.driver.system import System

#: The program has memory from address 0 up to here.
MEMORY_SIZE = 1 << 20
_NO_PROCESS = 0
#: Not every build of Python has these.
_ALLOW_SEALING, _ADD_SEALS, _SEAL_GROW = 2, 1033, 4


class Driver:
    def __init__(self, session, ours, theirs):
        self.session, self._ours, self._theirs = session, ours, theirs
        self.gpu_id = session.system.nodes[0].gpu_id

    def send(self, command, argument, file=KFD_DEVICE):
        """Each answer that has come since: its error number, and the argument's new bytes."""
        call = Call(self._ours, bytes(Request(command=command, device=file)) + bytes(argument), [])
        try:
            dispatch(self.session, call)
        except Refusal as refusal:
            call.answer(refusal.number)
        else:
            if not call.deferred:
                call.answer()
        self.session.system.loop.turn(0)
        return list(self._answers())

    def kfd(self, number, argument):
        """Make one of KFD's ioctls, which must end at once. Return its error number."""
        ((error, content),) = self.send(ord("K") << 8 | number, argument)
        memoryview(argument).cast("B")[:] = content
        return error

    def _answers(self):
        while True:
            try:
                message = self._theirs.recv(1 << 16)
            except BlockingIOError:
                return
            yield Reply.from_buffer_copy(message).error, message[sizeof(Reply) :]


@contextmanager
def driver():
    with ExitStack() as stack:
        machine, loop = stack.enter_context(device.machine()), stack.enter_context(closing(Loop()))
        system = stack.enter_context(closing(System([load_gpu("gfx90a")], machine, loop)))
        ours, theirs = map(stack.enter_context, socket.socketpair(type=socket.SOCK_SEQPACKET))
        theirs.setblocking(False)
        memory = ctypes.CDLL(None).memfd_create(b"program", _ALLOW_SEALING)
        os.ftruncate(memory, MEMORY_SIZE)
        fcntl.fcntl(memory, _ADD_SEALS, _SEAL_GROW)
        atomics, shim = socket.socketpair(type=socket.SOCK_SEQPACKET)
        shim.close()
        session = Session(system, os.getpid(), HostMemory(_NO_PROCESS, memory, atomics))
        yield Driver(stack.enter_context(closing(session)), ours, theirs)
