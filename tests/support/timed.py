"""Assembly kernels on a small timed GPU whose round numbers make cases easy to work out."""

import functools

import numpy as np

import wavetank
from tests.support.assembly import Kernel, assemble

#: At 1 GHz a nanosecond is a cycle, and a GB/s is a byte a cycle.
ROUND_NUMBERS = {
    "cu.count": 4,
    "cu.per_die": 0,
    "cu.clock_mhz": 1000,
    "cu.issue_cycles": 4,
    "cu.branch_cycles": 20,
    "cu.barrier_cycles": 20,
    "alu.basic_cycles": 4,
    "instruction_cache.shared_by": 4,
    "lds.banks": 32,
    "lds.width": 128,
    "lds.latency": 50,
    "l1.size": "4KiB",
    "l1.line_size": 64,
    "l1.ways": 64,
    "l1.width": 64,
    "l1.latency": 100,
    "l1.bypass_latency": 40,
    "l1.replacement": "lru",
    "l2.size": "64KiB",
    "l2.line_size": 64,
    "l2.latency": 200,
    "l2.scattered": False,
    "l2.replacement": "lru",
    "l3.size": 0,
    "l3.latency": 300,
    "l3.replacement": "lru",
    "memory.latency_ns": 400,
    "memory.refresh_ns": 0,
    "memory.write_batch": 0,
}

#: Leaves a pointer in s[4:5] and a count in s6.
_PROLOGUE = "s_load_dwordx2 s[4:5], s[0:1], 0\ns_load_dword s6, s[0:1], 8\ns_waitcnt lgkmcnt(0)"
_REPEAT = "s_sub_u32 s6, s6, 1\ns_cmp_lg_u32 s6, 0\ns_cbranch_scc1 1b"
#: What `_REPEAT` costs a wave that has a SIMD to itself.
LOOP_CYCLES = 3 * ROUND_NUMBERS["cu.issue_cycles"] + ROUND_NUMBERS["cu.branch_cycles"]


@functools.cache
def _code(target, setup, body, options):
    text = "\n".join([_PROLOGUE, setup, "1:", body, _REPEAT])
    few = {"next_free_vgpr": 32, "accum_offset": 16, "next_free_sgpr": 16}
    return assemble(target, Kernel("loop", text, "pi", few | dict(options)))


class Loop:
    """A kernel that runs `setup`, and then `body` a number of times."""

    def __init__(self, body, setup="", settings=None, target="gfx90a", threads=1, **options):
        self.gpu = wavetank.Gpu(target, "timing", threads, ROUND_NUMBERS | (settings or {}))
        self._kernel = self.gpu.load(_code(target, setup, body, tuple(options.items())))["loop"]
        self.memory = self.gpu.allocate(1 << 20, np.uint32)

    def move_to_host(self):
        """A `Gpu` has only device memory, so this goes behind its back."""
        space = self.gpu._memory.space
        mapping = space.find(self.memory.address)
        space.map(mapping.address, mapping.size, mapping.backing, home=None)

    def note_copy(self, size):
        """A `Gpu` has no DMA engine either, so this tells the model that one wrote the memory."""
        models = self.gpu._launcher._machine._models
        models.note_outside_write(0, self.gpu._memory.space, self.memory.address, size)

    def run(self, count, groups=1, group_size=64, lds=0):
        arguments = self.memory, np.uint32(count)
        return self.gpu.launch(self._kernel, groups, group_size, *arguments, lds=lds)

    def cycles_for_each(self, count=200, **shape):
        """The cycles that one more pass takes, once the caches are warm."""
        _, short, long = (self.run(passes, **shape).cycles for passes in (count, count, 2 * count))
        return (long - short) / count
