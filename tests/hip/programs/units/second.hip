// The other translation unit. Without -fgpu-rdc it has its own device code, under the same names.

#include <hip/hip_runtime.h>

#ifdef __CLANG_RDC__
extern __device__ int total;
__device__ void add_to_total(int amount);
#else
static __device__ int total;
static __device__ void add_to_total(int amount) { atomicAdd(&total, amount); }
#endif

extern "C" __global__ void second_kernel() { add_to_total(100); }

// Adds 1000 to the total and returns it.
extern "C" int second() {
    second_kernel<<<1, 10>>>();
    int result;
    return hipMemcpyFromSymbol(&result, total, sizeof result) == hipSuccess ? result : -1;
}
