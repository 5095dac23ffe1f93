"""Runs a few instructions on a given wave state and returns the whole state afterwards.

A probe's kernel loads every register and memory of a `Wave`, runs the text under test and stores
everything again, so that a comparison also catches what an instruction should have left alone.
The kernels of a batch are assembled together, when the first of them runs.
"""

import contextlib
import zlib
from dataclasses import dataclass

import numpy as np
import pytest

from tests.support.assembly import Kernel, Module
from tests.support.wave import ALL_LANES, LANES, SCALAR_COUNT, Memory, Wave

_LDS_STEP = 8 * LANES


@dataclass(frozen=True)
class Shape:
    """How much state a batch has. Sizes are in bytes, and scratch is counted for each lane."""

    registers: int = 16
    lds: int = 0
    scratch: int = 0
    memory: int = 0
    denormal_mode: int = 3
    round_mode: int = 0
    fp16_overflow: int = 0


class Batch:
    """Texts that share a target, a shape and a code object."""

    def __init__(self, target, texts, **shape):
        self.target = target
        self.texts = list(dict.fromkeys(texts))
        self.shape = Shape(**shape)

    def open(self):
        """Loads the kernels on a GPU; the result is a context manager."""
        options = _options(self.target, self.shape)
        routines = Kernel("routines", _routines(self.target, self.shape), options=options)
        kernels = [
            Kernel(
                f"probe{index}",
                f"s_call_b64 s[100:101], load_state\n{text}\ns_branch store_state",
                "pppp",
                options,
            )
            for index, text in enumerate(self.texts)
        ]
        return _OpenBatch(self, routines, *kernels)


class _OpenBatch(Module):
    def __init__(self, batch, *kernels):
        super().__init__(batch.target, *kernels)
        self.batch = batch
        self.memory = self.gpu.allocate(max(batch.shape.memory, 4), np.uint8)


def probes(target, texts, opcodes=None, **shape):
    """Parameters for the fixture `probe`.

    Each declares the first word of its text as the opcode that it proves, or else `opcodes`.
    """
    batch = Batch(target, texts, **shape)
    return [
        pytest.param(
            (batch, index),
            id=f"{target} {'; '.join(map(str.strip, text.strip().splitlines()))}"[:120],
            marks=pytest.mark.opcodes(*(text.split()[:1] if opcodes is None else opcodes)),
        )
        for index, text in enumerate(batch.texts)
    ]


def each_probe(*lists):
    """Runs a test once for each of the probes."""
    return pytest.mark.parametrize("probe", [p for one in lists for p in one], indirect=True)


class Probe:
    """One text of an open batch, with a random generator that the text seeds."""

    def __init__(self, module, index):
        self._module = module
        self._kernel = f"probe{index}"
        self.target = module.batch.target
        self.shape = module.batch.shape
        self.text = module.batch.texts[index]
        self.random = np.random.default_rng(zlib.crc32(self.text.encode()))

    def random_bits(self, bits):
        return int.from_bytes(self.random.bytes(-(-bits // 8)), "little") >> (-bits % 8)

    def masks(self):
        """A full, a partial and an empty EXEC mask."""
        return [ALL_LANES, self.random_bits(LANES), 0]

    def wave(self, mask=ALL_LANES):
        """A wave whose registers and memories are random."""
        shape, fill = self.shape, self.random.bytes
        wave = Wave(
            self.target,
            shape.denormal_mode,
            scalars=Memory(fill(4 * SCALAR_COUNT)),
            vectors=Memory(fill(8 * shape.registers * LANES)),
            lds=Memory(fill(shape.lds)),
            scratch=Memory(fill(shape.scratch * LANES)),
            memory=Memory(fill(shape.memory), self._module.memory.address),
        )
        wave.set("exec", mask)
        wave.set("scc", self.random_bits(1))
        return wave

    def run(self, wave):
        """Returns the state that the GPU turns `wave` into."""
        result = wave.copy()
        memory = self._module.memory.numpy()[: self.shape.memory]
        memory[:] = wave.memory.view(np.uint8)
        parts = (result.scalars, result.vectors, result.lds, result.scratch)
        arguments = [part.view() if part.data else np.zeros(1, np.uint32) for part in parts]
        self._module.launch(self._kernel, *arguments)
        result.memory.data[:] = memory.tobytes()
        return result

    @contextlib.contextmanager
    def expecting(self, wave):
        """Runs `wave`. The block must turn it into the state that the GPU came to."""
        actual = self.run(wave)
        yield wave
        assert_same(actual, wave)


def assert_same(actual, expected):
    for name, wanted in expected.memories().items():
        got = actual.memories()[name]
        if got.data != wanted.data:
            wrong = np.flatnonzero(got.view() != wanted.view())
            lines = [
                f"{_place(name, wanted, index)}: {got.view()[index]:#010x},"
                f" expected {wanted.view()[index]:#010x}"
                for index in wrong[:6]
            ]
            pytest.fail(
                f"{len(wrong)} dwords differ, with EXEC {expected.get('exec'):#x}:\n"
                + "\n".join(lines),
                pytrace=False,
            )


def _place(name, part, index):
    if name in ("vectors", "scratch"):
        lane, dword = divmod(index, len(part.view()) // LANES)
        return f"{name}, lane {lane}, dword {dword}"
    return f"{name}, dword {index}"


def _options(target, shape):
    options = {
        "group_segment_fixed_size": shape.lds,
        "private_segment_fixed_size": shape.scratch,
        "float_denorm_mode_32": shape.denormal_mode,
        "float_denorm_mode_16_64": shape.denormal_mode,
        "float_round_mode_32": shape.round_mode,
        "float_round_mode_16_64": shape.round_mode,
        "fp16_overflow": shape.fp16_overflow,
    }
    if shape.scratch and target == "gfx942":
        options["enable_private_segment"] = 1
    elif shape.scratch:
        options["user_sgpr_flat_scratch_init"] = 1
        options["system_sgpr_private_segment_wavefront_offset"] = 1
    return options


def _routines(target, shape):
    """s[88:95] holds the four arguments, v255 the lane, and v248 to v254 are temporaries."""
    flat_scratch = ""
    if shape.scratch and target != "gfx942":
        flat_scratch = "s_add_u32 flat_scratch_lo, s2, s5\ns_addc_u32 flat_scratch_hi, s3, 0"
    return f"""
        load_state:
        s_load_dwordx8 s[88:95], s[0:1], 0
        {flat_scratch}
        v_mov_b32 v255, v0
        s_waitcnt 0
        {_copy_lds(shape, _LOAD_LDS)}
        {_copy_scratch(shape, _LOAD_SCRATCH)}
        {_copy_registers(target, shape, load=True)}
        s_load_dwordx16 s[0:15], s[88:89], 0
        s_load_dwordx16 s[16:31], s[88:89], 64
        s_load_dwordx16 s[32:47], s[88:89], 128
        s_load_dwordx8 s[48:55], s[88:89], 192
        s_waitcnt 0
        s_mov_b64 vcc, s[48:49]
        s_mov_b64 exec, s[50:51]
        s_mov_b32 m0, s52
        s_cmp_eq_u32 s53, 1
        s_setpc_b64 s[100:101]

        store_state:
        s_waitcnt 0
        s_cselect_b32 s53, 1, 0
        s_mov_b32 s52, m0
        s_mov_b64 s[50:51], exec
        s_mov_b64 s[48:49], vcc
        s_mov_b64 exec, -1
        {_STORE_SCALARS}
        s_dcache_wb
        {_copy_registers(target, shape, load=False)}
        {_copy_scratch(shape, _STORE_SCRATCH)}
        {_copy_lds(shape, _STORE_LDS)}
    """


_STORE_SCALARS = "\n".join(
    f"s_store_dwordx4 s[{first}:{first + 3}], s[88:89], {4 * first}"
    for first in range(0, SCALAR_COUNT, 4)
)
_LOAD_LDS = """
    global_load_dwordx2 v[248:249], v254, s[92:93]
    s_waitcnt 0
    ds_write_b64 v254, v[248:249]
"""
_STORE_LDS = """
    ds_read_b64 v[248:249], v254
    s_waitcnt 0
    global_store_dwordx2 v254, v[248:249], s[92:93]
"""
_LOAD_SCRATCH = """
    global_load_dword v248, v254, s[94:95]
    s_waitcnt 0
    scratch_store_dword off, v248, s96
"""
_STORE_SCRATCH = """
    scratch_load_dword v248, off, s96
    s_waitcnt 0
    global_store_dword v254, v248, s[94:95]
"""


def _copy_lds(shape, body):
    return _loop(body, lane_stride=8, step=_LDS_STEP, size=shape.lds)


def _copy_scratch(shape, body):
    return _loop(body, lane_stride=shape.scratch, step=4, size=shape.scratch)


def _loop(body, lane_stride, step, size):
    """Repeats `body` with s96 counting to `size`, and v254 = s96 + lane * `lane_stride`."""
    if not size:
        return ""
    return f"""
        v_mul_u32_u24 v254, {lane_stride}, v255
        s_mov_b32 s96, 0
        1: {body}
        v_add_u32 v254, {step}, v254
        s_add_u32 s96, s96, {step}
        s_cmp_lt_u32 s96, {size}
        s_cbranch_scc1 1b
    """


def _copy_registers(target, shape, load):
    def move(first, position):
        data, address = f"v[{first}:{first + 3}]", f"s[90:91] offset:{4 * position}"
        if load:
            return [f"global_load_dwordx4 {data}, v254, {address}", "s_waitcnt 0"]
        return [f"global_store_dwordx4 v254, {data}, {address}", "s_waitcnt 0"]

    lines = [f"v_mul_u32_u24 v254, {8 * shape.registers}, v255"]
    for first in range(0, shape.registers, 4):
        lines += move(first, first)
        if target not in ("gfx908", "gfx90a", "gfx942"):
            continue
        if load:
            lines += move(248, shape.registers + first)
            lines += [f"v_accvgpr_write_b32 a{first + i}, v{248 + i}" for i in range(4)]
        else:
            lines += [f"v_accvgpr_read_b32 v{248 + i}, a{first + i}" for i in range(4)]
            lines += move(248, shape.registers + first)
    return "\n".join(lines)


class _OneOpenBatch:
    """Keeps the latest batch open, since its probes run one after another."""

    def __init__(self):
        self._module = None

    def open(self, batch):
        if self._module is None or self._module.batch is not batch:
            self.close()
            self._module = batch.open()
        return self._module

    def close(self):
        if self._module is not None:
            self._module.__exit__(None, None, None)
        self._module = None


@pytest.fixture(scope="module")
def open_batches():
    batches = _OneOpenBatch()
    yield batches
    batches.close()


@pytest.fixture
def probe(request, open_batches):
    batch, index = request.param
    return Probe(open_batches.open(batch), index)
