// Kernels that stream through arrays of doubles.

#include "common.hpp"

#define ARRAYS                                                             \
    double *a, const double *__restrict__ b, const double *__restrict__ c, \
        const double *__restrict__ d

// Dynamic LDS limits the blocks in a compute unit. It is touched only if `never` is set.
extern __shared__ double spare[];

#define LIMITED(name, index, work)                      \
    KERNEL name(ARRAYS, int count, bool never) {        \
        int thread = thread_index();                    \
        if (thread >= count) return;                    \
        int i = index;                                  \
        if (never) spare[threadIdx.x] = b[threadIdx.x]; \
        work;                                           \
        if (never) a[i] = spare[i];                     \
    }

#define FOUR_STREAMS(suffix, index)                                                              \
    LIMITED(init##suffix, index, a[i] = 0.23)                                                    \
    LIMITED(read##suffix, index, double value = b[i]; if (never || value == 123.0) a[i] = value) \
    LIMITED(scale##suffix, index, a[i] = b[i] * 1.2)                                             \
    LIMITED(triad##suffix, index, a[i] = b[i] * d[i] + c[i])

#define WRAPPING(length) FOUR_STREAMS(_##length, thread % length)

FOUR_STREAMS(_once, thread)
WRAPPING(155617)
WRAPPING(778209)
WRAPPING(2523105)

LIMITED(stencil3_once, thread, if (i < 1 || i >= count - 1) return;
        a[i] = 0.5 * b[i - 1] - b[i] + 0.5 * b[i + 1])
LIMITED(stencil5_once, thread, if (i < 2 || i >= count - 2) return;
        a[i] = 0.25 * b[i - 2] + 0.25 * b[i - 1] - b[i] + 0.5 * b[i + 1] + 0.5 * b[i + 2])

#define BABEL(name) KERNEL babel_##name(double* a, const double* b, const double* c, int count)

BABEL(copy) { a[thread_index()] = b[thread_index()]; }
BABEL(mul) { a[thread_index()] = 0.4 * b[thread_index()]; }
BABEL(add) { a[thread_index()] = b[thread_index()] + c[thread_index()]; }
BABEL(triad) { a[thread_index()] = b[thread_index()] + 0.4 * c[thread_index()]; }

BABEL(dot) {
    __shared__ double sums[1024];
    int own = threadIdx.x;
    sums[own] = 0;
    for (int i = thread_index(); i < count; i += blockDim.x * gridDim.x) sums[own] += b[i] * c[i];
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (own < half) sums[own] += sums[own + half];
    }
    if (own == 0) a[blockIdx.x] = sums[0];
}

KERNEL vcopy(double* a, double* b, double* c, int count, int stride) {
    int i = thread_index();
    if (i < count) c[i] = a[i];
}

// Scales an array again and again, with a barrier over the whole grid after each pass.
KERNEL persistent(double* a, const double* b, int count, int* arrivals, int passes) {
    for (int pass = 0; pass < passes; pass++) {
        for (int i = thread_index(); i < count; i += blockDim.x * gridDim.x) a[i] = b[i] * 0.25;
        __syncthreads();
        __threadfence();
        if (threadIdx.x == 0) {
            atomicAdd(&arrivals[pass], 1);
            while (static_cast<volatile int*>(arrivals)[pass] != gridDim.x) {}
        }
        __syncthreads();
    }
}
