// The throughput of the vector L1 and the L2.

#include "common.hpp"

// Every block reads the same 2 x HALF elements again and again.
template <int HALF, int BLOCK>
__device__ void reread(const float4* __restrict__ buffer, float* sink, int passes, int zero) {
    constexpr int STEPS = HALF / BLOCK;
    constexpr int PASSES_UNROLLED = STEPS <= 32 ? 32 / STEPS : 1;
    constexpr int STEPS_UNROLLED = STEPS < 64 ? STEPS : 32;
    float4 sum = {};
    buffer += threadIdx.x;
#pragma unroll PASSES_UNROLLED
    for (int pass = 0; pass < passes; pass++) {
        buffer += zero;
#pragma unroll STEPS_UNROLLED
        for (int i = 0; i < HALF; i += BLOCK) sum += buffer[i] * buffer[HALF + i];
        sum *= 1.3f;
    }
    keep(sum.x + sum.y + sum.z + sum.w, sink);
}

#define REREAD(kib)                                                                             \
    KERNEL reread_##kib(const float4* __restrict__ buffer, float* sink, int passes, int zero) { \
        reread<kib * 32, 512>(buffer, sink, passes, zero);                                      \
    }

REREAD(16)
REREAD(64)
REREAD(144)
REREAD(224)
REREAD(288)

// Blocks whose numbers are `run` apart read the same data.
KERNEL shared_blocks_A(const float4* __restrict__ buffer, float* sink, int run) {
    float4 sum = {};
    for (int i = 0; i < 24; i++) sum += buffer[1024 * (run * i + blockIdx.x % run) + threadIdx.x];
    keep((sum.x + sum.y + sum.z + sum.w) * 1.3f, sink);
}

KERNEL shared_blocks_B(const double* __restrict__ buffer, double* sink, int run) {
    double sum = 0;
    for (int i = 0; i < 32; i++) {
        int index = 2048 * (run * i + blockIdx.x % run) + threadIdx.x;
        sum += buffer[index] * buffer[index + 1024];
    }
    keep(sum * 1.3, sink);
}

// A thread reads at x % 64 x `stride` + (y % 32 + 1) x `pitch`.
template <typename Real>
__device__ void strided(const Real* p, Real* sink, int stride, int pitch, int passes, int zero) {
    p += threadIdx.x % 64 * stride + (threadIdx.y % 32 + 1) * pitch;
    Real sum = 0;
#pragma unroll 1
    for (int pass = 0; pass < passes; pass++) {
        p += zero;
        sum += p[0] * p[4];
        sum += p[8] * p[12];
        sum += p[20] * p[16];
        sum += p[24] * p[28];
    }
    keep(sum, sink);
}

#define STRIDED(Real)                                                                   \
    KERNEL strided_##Real(const Real* p, Real* sink, int stride, int pitch, int passes, \
                          int zero) {                                                   \
        strided(p, sink, stride, pitch, passes, zero);                                  \
    }

STRIDED(float)
STRIDED(double)
