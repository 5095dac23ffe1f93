"""Carries out gem5's m5ops for one process. Their delays and periods are not heeded."""

import ctypes
import time
from functools import partial

from wavetank.device.events import CheckpointRequested, StatisticsRequested
from wavetank.device.failures import RunEnded
from wavetank.device.machine import Machine
from wavetank.driver.annotations import Annotations
from wavetank.driver.calls import Call
from wavetank.driver.protocol import SWITCH_RANGE, WORK_RANGE, M5Arguments, M5op
from wavetank.errors import WavetankError
from wavetank.messages import say


class M5ops:
    def __init__(self, machine: Machine, annotations: Annotations) -> None:
        self._machine, self._annotations = machine, annotations
        self._has_asked_in_vain = False

    def serve(self, call: Call) -> None:
        arguments, annotations = call.view(M5Arguments), self._annotations
        match operation := call.request.command:
            case M5op.WORK_BEGIN:
                annotations.start((WORK_RANGE, arguments.first, arguments.second), 0, WORK_RANGE)
            case M5op.WORK_END:
                annotations.stop((WORK_RANGE, arguments.first, arguments.second))
            case M5op.SWITCH_CPU:
                if not annotations.stop(SWITCH_RANGE):
                    annotations.start(SWITCH_RANGE, 0, SWITCH_RANGE)
            case M5op.CHECKPOINT:
                self._request_checkpoint(call)
            case M5op.RESET_STATS | M5op.DUMP_STATS | M5op.DUMP_RESET_STATS:
                dump, reset = operation != M5op.RESET_STATS, operation != M5op.DUMP_STATS
                self._machine.events.publish(StatisticsRequested(dump, reset))
            case M5op.EXIT:
                raise RunEnded
            case M5op.FAIL:
                say(f"the program has called m5_fail with the code {arguments.second}")
                raise RunEnded(arguments.second % 256 or 1)
            case M5op.SUM:
                words = memoryview(bytes(arguments)).cast("Q")
                call.reply.value = ctypes.c_uint32(sum(words)).value
            case M5op.RPNS:
                call.reply.value = self._machine.clock.host_now()
            case _:
                raise WavetankError(f"the program has called the unsupported m5op {operation:#x}")

    def _request_checkpoint(self, call: Call) -> None:
        if self._machine.events.wants(CheckpointRequested):
            call.deferred = True
            numbering = self._machine.dispatcher.numbering
            numbering.landmark(time.monotonic_ns(), partial(self._publish_request, call))
        elif not self._has_asked_in_vain:
            self._has_asked_in_vain = True
            say("the program asks for a checkpoint, and gets none without --checkpoint-dir")

    def _publish_request(self, call: Call, next_kernel: int) -> None:
        self._machine.events.publish(CheckpointRequested(next_kernel, call.answer))
