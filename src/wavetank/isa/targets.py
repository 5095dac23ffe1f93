"""The gfx9 targets, and the differences between them that are not opcode numbers."""

from dataclasses import dataclass, replace

WAVE_SIZE = 64

#: The real-time counter ticks at 100 MHz.
REAL_TIME_TICK_NS = 10


@dataclass(frozen=True)
class Target:
    """One LLVM processor name and what sets it apart."""

    name: str
    version: tuple[int, int, int]
    #: Has the accumulation registers a0 to a255 and the matrix instructions.
    accumulators: bool = False
    #: Accumulation registers follow the vector registers in one file, at the kernel's offset.
    unified_registers: bool = False
    #: v0 holds all three work-item ids, in 10 bits each.
    packed_workitem_ids: bool = False
    #: The hardware sets up FLAT_SCRATCH; kernels get no scratch buffer descriptor.
    architected_scratch: bool = False
    #: The dispatcher can load kernel arguments into user SGPRs.
    argument_preload: bool = False
    #: With SRAM ECC a 16-bit load overwrites its whole register.
    sram_ecc: bool = False
    #: An atomic f32 addition in memory keeps denormals.
    atomic_denormals: bool = False
    #: Only the L2 does floating-point atomics, so on memory that bypasses it they are lost.
    float_atomics_need_l2: bool = False
    #: The f16 dot products flush denormal f16 sources too, and not only f32 values.
    flushing_dot_products: bool = False
    #: The shader engines are spread over several dies, which XCC_ID numbers.
    several_dies: bool = False


_GFX908 = Target("gfx908", (9, 0, 8), accumulators=True, sram_ecc=True, float_atomics_need_l2=True)
_GFX90A = replace(
    _GFX908,
    name="gfx90a",
    version=(9, 0, 10),
    unified_registers=True,
    packed_workitem_ids=True,
    argument_preload=True,
    flushing_dot_products=True,
)

TARGETS: dict[str, Target] = {
    target.name: target
    for target in (
        Target("gfx900", (9, 0, 0)),
        Target("gfx902", (9, 0, 2)),
        Target("gfx906", (9, 0, 6), sram_ecc=True),
        _GFX908,
        _GFX90A,
        replace(
            _GFX90A,
            name="gfx942",
            version=(9, 4, 2),
            architected_scratch=True,
            atomic_denormals=True,
            float_atomics_need_l2=False,
            several_dies=True,
        ),
    )
}
