// One of two translation units. With -fgpu-rdc, second.hip uses its variable and its function.

#include <hip/hip_runtime.h>

__device__ int total;

__device__ void add_to_total(int amount) { atomicAdd(&total, amount); }

extern "C" __global__ void first_kernel() { add_to_total(1); }

// Adds 64 to the total and returns it.
extern "C" int first() {
    first_kernel<<<1, 64>>>();
    int result;
    return hipMemcpyFromSymbol(&result, total, sizeof result) == hipSuccess ? result : -1;
}
