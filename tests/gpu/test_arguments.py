import ctypes
import struct

import numpy as np
import pytest

import wavetank
from tests.support import hip
from wavetank.errors import UsageError

FLOATS = np.zeros(8, np.float32)

OPENCL = """
kernel void typed(global float* out, float scale, local int* first, local int* second) {
  out[0] = scale;
  out[1] = (uint)(size_t)second - (uint)(size_t)first;
}

// The hidden arguments of code object version 5, as AMDGPUUsage lays them out.
kernel void hidden(global uint* out) {
  constant uint* words = (constant uint*)__builtin_amdgcn_implicitarg_ptr();
  for (int i = 0; i < 17; i++) out[i] = words[i];
}
"""

BARE_ASSEMBLY = """
.globl bare
.protected bare
.p2align 8
.type bare,@function
bare:
    s_load_dword s4, s[0:1], 0
    s_load_dwordx2 s[6:7], s[0:1], 8
    s_waitcnt lgkmcnt(0)
    v_mov_b32 v1, s4
    global_store_dword v0, v1, s[6:7]
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel bare
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_next_free_vgpr 4
    .amdhsa_next_free_sgpr 8
    .amdhsa_accum_offset 4
.end_amdhsa_kernel
"""


class Line(ctypes.Structure):
    _fields_ = (("slope", ctypes.c_double), ("offset", ctypes.c_int))


def clang(name, text, *flags):
    source = hip.source_file(name, text)
    return hip.build("clang-19", "--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", *flags, source)


@pytest.fixture
def opencl(gpu):
    return gpu.load(clang("typed.cl", OPENCL, "-O2", "-nogpulib"))


@pytest.mark.parametrize(
    "values",
    [
        (-1, -2, -3, -(1 << 40), 5.0, 6.0, Line(7, 8)),
        (
            *(np.int8(-1), np.int16(-2), np.int32(-3), np.int64(-(1 << 40))),
            *(np.float32(5), np.float64(6), np.array([(7, 8)], np.dtype(Line))[0]),
        ),
        (255, 65534, ctypes.c_int(-3), -(1 << 40), 5.0, 6.0, struct.pack("<di4x", 7, 8)),
    ],
    ids=["Python", "NumPy", "unsigned and raw"],
)
def test_scalars_and_structures(gpu, module, values):
    out = np.zeros(8, np.int64)
    gpu.launch(module["scalars"], 1, 1, out, *values)
    assert list(out) == [-1, -2, -3, -(1 << 40), 5, 6, 7, 8]


def test_pointers_compare_as_their_arrays_do(gpu, module):
    out, buffer = np.zeros(1, np.int32), gpu.allocate(4)
    for a, b, same in [
        (FLOATS, FLOATS, 1),
        (FLOATS, FLOATS.copy(), 0),
        (None, 0, 1),
        (buffer, buffer.address, 1),
    ]:
        gpu.launch(module["same"], 1, 1, a, b, out)
        assert out[0] == same


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ((1.0, FLOATS, FLOATS), "takes 4 arguments, not 3"),
        ((1.0, np.zeros(8), FLOATS, 8), "argument 1 of axpy.* takes float32, not float64"),
        ((1.0, FLOATS.view(np.int32), FLOATS, 8), "takes float32, not int32"),
        ((1.0, FLOATS[::2], FLOATS, 4), "must be contiguous"),
        ((1.0, FLOATS.astype(">f4"), FLOATS, 8), "little-endian"),
        ((1.0, [1.0], FLOATS, 1), "takes an array, a buffer or an address"),
        ((FLOATS, FLOATS, FLOATS, 8), "argument 0 .* not a pointer"),
        ((np.int32(1), FLOATS, FLOATS, 8), "takes float32, not int32"),
        ((1.0, FLOATS, FLOATS, 8.0), "argument 3 .* which 8.0 is not"),
        ((1.0, FLOATS, FLOATS, "8"), "which '8' is not"),
        ((1.0, FLOATS, FLOATS, b"8"), "has 1 bytes"),
        ((1.0, FLOATS, FLOATS, 1 << 32), "does not fit in 4 bytes"),
    ],
)
def test_values_that_do_not_fit(gpu, module, values, message):
    with pytest.raises(UsageError, match=message):
        gpu.launch(module["axpy"], 1, 8, *values)


def test_opencl_types_and_local_pointers(gpu, opencl):
    out = np.zeros(2, np.float32)
    gpu.launch(opencl["typed"], 1, 1, out, 3, 1024, 16)
    assert list(out) == [3, 1024]


def test_hidden_arguments(gpu, opencl):
    out = np.zeros(17, np.uint32)
    gpu.launch(opencl["hidden"], wavetank.WorkItems(70, 9), (16, 2), out)
    counts_sizes_remainders = struct.unpack_from("<3I3H3H", out)
    assert counts_sizes_remainders == (4, 4, 1, 16, 2, 1, 6, 1, 0)
    offsets_and_dimensions = struct.unpack_from("<3QH", out, 40)
    assert offsets_and_dimensions == (0, 0, 0, 2)


def test_assembly_with_no_metadata(gpu):
    kernel, out = gpu.load(clang("bare.s", BARE_ASSEMBLY))["bare"], np.zeros(1, np.int32)
    gpu.launch(kernel, 1, 1, np.int32(9), out)
    assert out[0] == 9
    with pytest.raises(UsageError, match="give a NumPy scalar"):
        gpu.launch(kernel, 1, 1, 9, out)
