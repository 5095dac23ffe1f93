"""The parameters of the compute units and of what feeds them work."""

from dataclasses import dataclass

from wavetank.config.declaring import CLOCK, DELAY, NANOSECONDS, OCCUPIED, WIDTH, parameter
from wavetank.config.kinds import Count, KiB, Policy, Size

_MATRIX_RATE = Count(1, 4096, "multiply-adds a cycle")


@dataclass(frozen=True)
class ComputeUnits:
    count: int = parameter(Count(1, 1024), "compute units in the whole GPU")
    per_shader_engine: int = parameter(Count(1, 32), "compute units that fill a shader engine")
    per_die: int = parameter(Count(0, 1024), "compute units that fill an XCD; 0 for a single die")
    clock_mhz: int = parameter(CLOCK, "shader clock")
    simds: int = parameter(Count(1, 8), "SIMDs in a compute unit")
    waves_per_simd: int = parameter(Count(1, 16), "wave slots in a SIMD")
    vgprs_per_simd: int = parameter(Count(64, 4096), "vector registers in a SIMD, of 64 lanes")
    sgprs_per_simd: int = parameter(Count(112, 4096), "scalar registers in a SIMD")
    barriers: int = parameter(Count(1, 128), "work-groups of several waves in a compute unit")
    scheduler: str = parameter(Policy(("oldest-first", "round-robin")), "which wave issues first")
    issue_cycles: int = parameter(OCCUPIED, "least time between two instructions of a wave")
    branch_cycles: int = parameter(DELAY, "extra time for a branch that is taken")
    barrier_cycles: int = parameter(DELAY, "from the last wave's arrival to a barrier's release")
    counter: str = parameter(Policy(("none",)), "a counter of your own, for kernels.csv")


@dataclass(frozen=True)
class VectorAlu:
    """How long one wave's instruction occupies its SIMD."""

    basic_cycles: int = parameter(OCCUPIED, "a full-rate instruction, such as an f32 FMA")
    packed_f32_cycles: int = parameter(OCCUPIED, "two f32 operations in each lane")
    f64_cycles: int = parameter(OCCUPIED, "f64 arithmetic")
    integer_multiply_cycles: int = parameter(OCCUPIED, "a multiplication of 32-bit integers")
    wide_multiply_cycles: int = parameter(OCCUPIED, "a multiply-add with a 64-bit result")
    wide_integer_cycles: int = parameter(OCCUPIED, "a 64-bit shift, comparison or addition")
    transcendental_cycles: int = parameter(OCCUPIED, "a reciprocal, root, exponential or sine")
    transcendental_f64_cycles: int = parameter(OCCUPIED, "a reciprocal or root in f64")


@dataclass(frozen=True)
class MatrixCores:
    """What the matrix core of one SIMD does."""

    f16_rate: int = parameter(_MATRIX_RATE, "f16 and bf16; xf32 and the older bf16 get half")
    i8_rate: int = parameter(_MATRIX_RATE, "int8 and FP8")
    f32_rate: int = parameter(_MATRIX_RATE, "f32")
    f64_rate: int = parameter(_MATRIX_RATE, "f64")


@dataclass(frozen=True)
class LocalDataShare:
    size: int = parameter(Size(KiB, 64 * KiB), "local data share of a compute unit")
    banks: int = parameter(Count(1, 64), "banks, each of which serves a dword in a cycle")
    width: int = parameter(WIDTH, "that it sustains when no banks conflict")
    latency: int = parameter(DELAY, "from the end of an access to its result")


@dataclass(frozen=True)
class Dispatcher:
    group_cycles: int = parameter(OCCUPIED, "least time between two work-groups on a die")
    wave_cycles: int = parameter(OCCUPIED, "least time between two waves in a shader engine")
    start_cycles: int = parameter(DELAY, "from taking a wave slot to the wave's first fetch")


@dataclass(frozen=True)
class CommandProcessor:
    queues: int = parameter(Count(1, 32), "kernels that can run at once")
    start_ns: int = parameter(NANOSECONDS, "from a kernel's start to its first work-group")
    end_ns: int = parameter(NANOSECONDS, "from a kernel's last wave to its end")
    submit_ns: int = parameter(NANOSECONDS, "that a host thread takes to ring a doorbell")
    doorbell_ns: int = parameter(NANOSECONDS, "from a packet's submission to its start")
    packet_ns: int = parameter(NANOSECONDS, "between the packets of a queue")
    barrier_ns: int = parameter(NANOSECONDS, "that a barrier packet takes, once it need not wait")
    signal_ns: int = parameter(NANOSECONDS, "from a packet's end until others see its signal")
