// What all kernels use.

#pragma once

#include <hip/hip_runtime.h>

#define KERNEL extern "C" __global__ void

__device__ inline int thread_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// A store that never happens, and that the compiler cannot remove.
template <typename Value>
__device__ void keep(Value value, Value* sink) {
    if (value == Value(123)) *sink = value;
}
