"""What ordinary compiled HIP does on the GPU. The cases are in the programs that these name."""

from tests.support.hip_cases import pass_all_cases


def test_integer_f16_f32_and_f64_arithmetic_and_the_maths_library(target):
    pass_all_cases("arithmetic", target)


def test_divergence_lds_cross_lane_atomics_scratch_and_calls(target):
    pass_all_cases("execution", target)
