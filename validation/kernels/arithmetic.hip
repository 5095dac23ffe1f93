// Instruction rates, and the atomic unit's.

#include "common.hpp"

using Float2 = float __attribute__((ext_vector_type(2)));
using Half2 = _Float16 __attribute__((ext_vector_type(2)));

// A dependent chain of multiply-adds, sixteen in each pass.
#define CHAIN(name, Value, multiply)                                    \
    KERNEL chain_##name(Value* results, int seed, int passes) {         \
        Value x = results[seed], y = Value(threadIdx.x) + x;            \
        _Pragma("unroll 4") for (int pass = 0; pass < passes; pass++) { \
            _Pragma("unroll") for (int pair = 0; pair < 8; pair++) {    \
                x = multiply(y, x) + y;                                 \
                y = multiply(x, y) + x;                                 \
            }                                                           \
        }                                                               \
        results[thread_index()] = y;                                    \
    }

#define TIMES(a, b) a* b

CHAIN(float, float, TIMES)
CHAIN(float2, Float2, TIMES)
CHAIN(half2, Half2, TIMES)
CHAIN(double, double, TIMES)
CHAIN(int, int, TIMES)
CHAIN(int24, int, __mul24)

// Loads four values in a step, and gives each pair DEPTH multiply-adds.
template <int DEPTH>
__device__ void roofline(const float* a, const float* b, float* sums, int steps) {
    size_t position = threadIdx.x + size_t(blockIdx.x) * 256 * 4000;
    float sum = 0;
#pragma unroll 1
    for (int step = 0; step < steps; step++, position += 512) {
        Float2 x = {a[position], a[position + 256]}, y = {b[position], b[position + 256]};
        Float2 value = x - y;
#pragma unroll
        for (int done = 0; done < DEPTH; done++) value = value * x - y;
        sum += value.x + value.y;
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

#define ROOFLINE(depth)                                                               \
    KERNEL roofline_##depth(const float* a, const float* b, float* sums, int steps) { \
        roofline<depth>(a, b, sums, steps);                                           \
    }

ROOFLINE(6)
ROOFLINE(24)
ROOFLINE(60)
ROOFLINE(138)

KERNEL count_up(unsigned* counter, int operations) {
    for (int done = 0; done < operations; done++) atomicAdd(counter, 1u);
}
