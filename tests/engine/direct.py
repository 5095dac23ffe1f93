"""Launches kernels on the engine itself, for what `wavetank.Gpu` keeps to itself."""

import numpy as np

from tests.support.assembly import assemble
from wavetank.binary.code_object import CodeObject
from wavetank.engine.address_space import AddressSpace
from wavetank.engine.backing import LocalMemory
from wavetank.engine.executor import Executor
from wavetank.engine.launch import Launch
from wavetank.isa.targets import TARGETS

CODE = 0x10_0000_0000
ARGUMENTS = 0x20_0000_0000
DATA = 0x30_0000_0000


def map_array(space, address, array, **options):
    space.map(address, array.nbytes, LocalMemory(array.ctypes.data, array), **options)


def load(space, target, kernel):
    """Puts the kernel's code object at CODE, and returns what it says about the kernel."""
    code = CodeObject(assemble(target, kernel))
    map_array(space, CODE, np.frombuffer(code.image(CODE), np.uint8), writable=False)
    return code.kernels[kernel.name]


def prepare(target, kernel, space=None, **fields):
    """A launch of one wave, unless `fields` say otherwise, whose only argument is DATA."""
    space = space or AddressSpace()
    loaded = load(space, target, kernel)
    map_array(space, ARGUMENTS, np.array([DATA], np.uint64))
    defaults = {
        "target": TARGETS[target],
        "space": space,
        "descriptor": loaded.descriptor,
        "kernel_object": CODE + loaded.descriptor_address,
        "grid": (64, 1, 1),
        "group": (64, 1, 1),
        "kernarg_address": ARGUMENTS,
        "packet_address": 0,
        "queue_address": 0,
        "dispatch_id": 0,
        "lds_size": loaded.descriptor.group_segment_fixed_size,
        "scratch_size": loaded.descriptor.private_segment_fixed_size,
        "resident_groups": 64,
        "compute_units": 8,
        "shader_engines": 2,
        "clock_mhz": 1000,
        "start_ns": 1,
    }
    return Launch(**defaults | fields)


def execute(launch, threads=1):
    executor = Executor(threads)
    try:
        execution = executor.submit(launch)
        executor.wait(execution)
    finally:
        executor.close()
    return execution
