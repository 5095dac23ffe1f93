// Code that modules.hip loads, both from a file that hipcc made and as source for hiprtc.

#ifndef __HIPCC_RTC__
#include <hip/hip_runtime.h>
#endif

__device__ int offset = 100;

extern "C" __global__ void transform(int* values, int factor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    values[i] = factor * values[i] + offset;
#ifdef EXTRA
    values[i] += EXTRA;
#endif
}
