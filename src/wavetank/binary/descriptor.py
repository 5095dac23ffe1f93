"""The kernel descriptor: the 64 bytes that tell the dispatcher how to start a kernel's waves.

Names and layout are those of "Kernel Descriptor" in LLVM's AMDGPUUsage, for gfx9.
"""

from ctypes import LittleEndianStructure, c_int64, c_uint8, c_uint16, c_uint32

#: Processors whose vector and accumulation registers share a file, handed out in eights.
_UNIFIED_REGISTER_FILE = ("gfx90a", "gfx94", "gfx95", "gfx9-4")


class KernelDescriptor(LittleEndianStructure):
    """What a dispatch packet's `kernel_object` points at."""

    _fields_ = (
        ("group_segment_fixed_size", c_uint32),
        ("private_segment_fixed_size", c_uint32),
        ("kernarg_size", c_uint32),
        ("reserved0", c_uint8 * 4),
        ("kernel_code_entry_byte_offset", c_int64),
        ("reserved1", c_uint8 * 20),
        # COMPUTE_PGM_RSRC3
        ("accum_offset", c_uint32, 6),
        ("reserved2", c_uint32, 10),
        ("tg_split", c_uint32, 1),
        ("reserved3", c_uint32, 15),
        # COMPUTE_PGM_RSRC1
        ("granulated_workitem_vgpr_count", c_uint32, 6),
        ("granulated_wavefront_sgpr_count", c_uint32, 4),
        ("priority", c_uint32, 2),
        ("float_round_mode_32", c_uint32, 2),
        ("float_round_mode_16_64", c_uint32, 2),
        ("float_denorm_mode_32", c_uint32, 2),
        ("float_denorm_mode_16_64", c_uint32, 2),
        ("priv", c_uint32, 1),
        ("enable_dx10_clamp", c_uint32, 1),
        ("debug_mode", c_uint32, 1),
        ("enable_ieee_mode", c_uint32, 1),
        ("bulky", c_uint32, 1),
        ("cdbg_user", c_uint32, 1),
        ("fp16_ovfl", c_uint32, 1),
        ("reserved4", c_uint32, 5),
        # COMPUTE_PGM_RSRC2
        ("enable_private_segment", c_uint32, 1),
        ("user_sgpr_count", c_uint32, 5),
        ("enable_trap_handler", c_uint32, 1),
        ("enable_sgpr_workgroup_id_x", c_uint32, 1),
        ("enable_sgpr_workgroup_id_y", c_uint32, 1),
        ("enable_sgpr_workgroup_id_z", c_uint32, 1),
        ("enable_sgpr_workgroup_info", c_uint32, 1),
        ("enable_vgpr_workitem_id", c_uint32, 2),
        ("enable_exception_address_watch", c_uint32, 1),
        ("enable_exception_memory", c_uint32, 1),
        ("granulated_lds_size", c_uint32, 9),
        ("enable_exception_ieee_754_fp_invalid_operation", c_uint32, 1),
        ("enable_exception_fp_denormal_source", c_uint32, 1),
        ("enable_exception_ieee_754_fp_division_by_zero", c_uint32, 1),
        ("enable_exception_ieee_754_fp_overflow", c_uint32, 1),
        ("enable_exception_ieee_754_fp_underflow", c_uint32, 1),
        ("enable_exception_ieee_754_fp_inexact", c_uint32, 1),
        ("enable_exception_int_divide_by_zero", c_uint32, 1),
        ("reserved5", c_uint32, 1),
        # Kernel code properties
        ("enable_sgpr_private_segment_buffer", c_uint16, 1),
        ("enable_sgpr_dispatch_ptr", c_uint16, 1),
        ("enable_sgpr_queue_ptr", c_uint16, 1),
        ("enable_sgpr_kernarg_segment_ptr", c_uint16, 1),
        ("enable_sgpr_dispatch_id", c_uint16, 1),
        ("enable_sgpr_flat_scratch_init", c_uint16, 1),
        ("enable_sgpr_private_segment_size", c_uint16, 1),
        ("reserved6", c_uint16, 3),
        ("enable_wavefront_size32", c_uint16, 1),
        ("uses_dynamic_stack", c_uint16, 1),
        ("reserved7", c_uint16, 4),
        # Argument preload, in dwords
        ("kernarg_preload_spec_length", c_uint16, 7),
        ("kernarg_preload_spec_offset", c_uint16, 9),
        ("reserved8", c_uint8 * 4),
    )

    def allocated_vgprs(self, processor: str) -> int:
        """The vector registers that each wave holds.

        From gfx90a on they include the accumulation registers. gfx908 keeps those in a second
        file, and a wave holds this many in each.
        """
        granule = 8 if processor.startswith(_UNIFIED_REGISTER_FILE) else 4
        return int(self.granulated_workitem_vgpr_count + 1) * granule

    def allocated_sgprs(self) -> int:
        """The scalar registers that each wave holds: counted in eights, handed out in sixteens."""
        return int(self.granulated_wavefront_sgpr_count // 2 + 1) * 16
