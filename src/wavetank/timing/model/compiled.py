"""Compiles all the model's routines."""

import ctypes
import functools
from collections.abc import Callable
from typing import NamedTuple

import msgpack

from wavetank.engine.code_cache import Entry, machine_code
from wavetank.engine.native import load_code
from wavetank.engine.sources import digest_sources
from wavetank.engine.version import VERSION
from wavetank.ir.control import build
from wavetank.ir.types import Type, pointer, u32, u64
from wavetank.ir.values import Value
from wavetank.timing.model import (
    clock,
    coalescer,
    dispatcher,
    feed,
    jobs,
    l2,
    memory,
    recorder,
    supply,
    vector_cache,
    write_back,
)
from wavetank.timing.policies import Policies
from wavetank.timing.shape import GENERAL, Shape, ShapedView
from wavetank.timing.state import Model, ModelRoutines

_VERSION = VERSION + digest_sources("timing", "config")


class CompiledModel(NamedTuple):
    """The routines that Python calls, with the model and one number."""

    #: It runs until that cycle, or the budget's end.
    advance: int
    #: With a kernel's number.
    write_back: int
    #: With a physical address.
    fill_l3: int
    #: With a job's number.
    complete: int
    #: The second thread's.
    help: int
    routines: ModelRoutines


class _Routine(NamedTuple):
    #: It takes a view of the model, and then the parameters.
    body: Callable[..., None]
    parameters: tuple[Type, ...] = (u64,)
    result: Type = u32
    #: Whether it is run often enough to be compiled for each shape.
    is_shaped: bool = False


@functools.lru_cache(maxsize=16)
def compile_model(policies: Policies, shape: Shape) -> CompiledModel:
    def choosing(body: Callable[..., None]) -> Callable[..., None]:
        return functools.partial(body, policies)

    routines = {
        "advance": _Routine(choosing(clock.advance), is_shaped=True),
        "dispatch": _Routine(choosing(dispatcher.dispatch), is_shaped=True),
        "feed": _Routine(feed.feed, feed.PARAMETERS, is_shaped=True),
        "access": _Routine(choosing(vector_cache.access), vector_cache.PARAMETERS, u64, True),
        "request": _Routine(choosing(l2.serve), l2.PARAMETERS, u64),
        "extend": _Routine(supply.extend, supply.PARAMETERS),
        "record": _Routine(choosing(recorder.record), recorder.PARAMETERS),
        "coalesce": _Routine(coalescer.coalesce, coalescer.PARAMETERS),
        "complete": _Routine(jobs.complete),
        "help": _Routine(jobs.help_model),
        "write_back": _Routine(choosing(write_back.write_back)),
        "fill_l3": _Routine(choosing(memory.fill_l3)),
    }
    loaded = {name: load_code(code) for name, code in _codes(routines, policies, shape).items()}
    called = ModelRoutines(**{it: loaded[it] for it in loaded if hasattr(ModelRoutines, it)})
    called.syscall = ctypes.cast(ctypes.CDLL(None).syscall, ctypes.c_void_p)
    return CompiledModel._make([*(loaded[it] for it in CompiledModel._fields[:-1]), called])


def _codes(routines: dict[str, _Routine], policies: Policies, shape: Shape) -> dict[str, bytes]:
    """With built-in policies, a warm cache also saves making the IR."""
    if policies.built_in is None:
        return {name: _compile(routine, shape) for name, routine in routines.items()}
    entry = Entry("model", _VERSION + repr((policies.built_in, shape)).encode())
    if content := entry.read():
        return dict(msgpack.unpackb(content))
    codes = _codes(routines, policies._replace(built_in=None), shape)
    entry.write(msgpack.packb(codes))
    return codes


def _compile(routine: _Routine, shape: Shape) -> bytes:
    known = dict(shape if routine.is_shaped else GENERAL)

    def body(model: Value, *arguments: Value) -> None:
        routine.body(ShapedView(Model, model, known), *arguments)

    return machine_code(build(body, routine.result, (pointer, *routine.parameters)), "model")
