"""The kernel descriptor's fields against what LLVM's assembler writes for each directive."""

import pytest

from tests.support.assembly import Kernel, assemble
from wavetank.binary.code_object import CodeObject
from wavetank.binary.descriptor import KernelDescriptor

_ALL_OFF = {
    "user_sgpr_kernarg_segment_ptr": 0,
    "system_sgpr_workgroup_id_x": 0,
    "float_denorm_mode_32": 0,
    "float_denorm_mode_16_64": 0,
    "dx10_clamp": 0,
    "ieee_mode": 0,
    "next_free_vgpr": 8,
    "next_free_sgpr": 16,
    "accum_offset": 4,
}
_USER_SGPRS = ("private_segment_buffer", "dispatch_ptr", "queue_ptr", "kernarg_segment_ptr",
               "dispatch_id", "flat_scratch_init", "private_segment_size")  # fmt: skip
_SYSTEM_SGPRS = ("workgroup_id_x", "workgroup_id_y", "workgroup_id_z", "workgroup_info")

#: A directive, its value, and the one field that must change to that value.
CASES = [
    ("group_segment_fixed_size", 1234, "group_segment_fixed_size"),
    ("private_segment_fixed_size", 88, "private_segment_fixed_size"),
    ("kernarg_size", 40, "kernarg_size"),
    ("float_round_mode_32", 3, "float_round_mode_32"),
    ("float_round_mode_16_64", 3, "float_round_mode_16_64"),
    ("float_denorm_mode_32", 3, "float_denorm_mode_32"),
    ("float_denorm_mode_16_64", 3, "float_denorm_mode_16_64"),
    ("dx10_clamp", 1, "enable_dx10_clamp"),
    ("ieee_mode", 1, "enable_ieee_mode"),
    ("fp16_overflow", 1, "fp16_ovfl"),
    ("tg_split", 1, "tg_split"),
    ("uses_dynamic_stack", 1, "uses_dynamic_stack"),
    ("system_vgpr_workitem_id", 2, "enable_vgpr_workitem_id"),
    ("system_sgpr_private_segment_wavefront_offset", 1, "enable_private_segment"),
    ("exception_int_div_zero", 1, "enable_exception_int_divide_by_zero"),
    ("user_sgpr_kernarg_preload_length", 9, "kernarg_preload_spec_length"),
    ("user_sgpr_kernarg_preload_offset", 300, "kernarg_preload_spec_offset"),
    *((f"user_sgpr_{name}", 1, f"enable_sgpr_{name}") for name in _USER_SGPRS),
    *((f"system_sgpr_{name}", 1, f"enable_sgpr_{name}") for name in _SYSTEM_SGPRS),
]


def _descriptors(target, **options_by_kernel):
    kernels = [Kernel(name, "", options=options) for name, options in options_by_kernel.items()]
    loaded = CodeObject(assemble(target, *kernels)).kernels
    return {name: kernel.descriptor for name, kernel in loaded.items()}


def _fields(descriptor):
    # The entry depends on the kernel's place, and the count on the user SGPRs that are enabled.
    varying = ("reserved", "kernel_code_entry_byte_offset", "user_sgpr_count")
    names = [name for name, *_ in KernelDescriptor._fields_ if not name.startswith(varying)]
    return {name: getattr(descriptor, name) for name in names}


@pytest.fixture(scope="module")
def descriptors():
    cases = {field: _ALL_OFF | {directive: value} for directive, value, field in CASES}
    return _descriptors("gfx90a", plain=_ALL_OFF, **cases)


@pytest.mark.parametrize(("value", "field"), [case[1:] for case in CASES])
def test_a_directive_sets_its_field_alone(descriptors, value, field):
    assert _fields(descriptors[field]) == _fields(descriptors["plain"]) | {field: value}


def test_user_sgpr_count(descriptors):
    assert descriptors["enable_sgpr_private_segment_buffer"].user_sgpr_count == 4


@pytest.mark.parametrize(
    ("target", "accum_offset", "vgprs"), [("gfx900", None, 44), ("gfx942", 12, 48)]
)
def test_registers_are_allocated_in_blocks(target, accum_offset, vgprs):
    options = {"next_free_vgpr": 41, "next_free_sgpr": 33, "accum_offset": accum_offset}
    descriptor = _descriptors(target, kernel=options)["kernel"]
    assert (descriptor.allocated_vgprs(target), descriptor.allocated_sgprs()) == (vgprs, 48)
    assert descriptor.accum_offset == (2 if accum_offset else 0)
