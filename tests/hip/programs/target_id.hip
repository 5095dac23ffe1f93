// Prints the device's target, and the target that the code it was given was compiled for.

#include <hip/hip_runtime.h>

#include <cstdio>

__device__ char compiled_for[64];

__global__ void name_target() {
#ifdef __HIP_DEVICE_COMPILE__
    const char name[] = __amdgcn_target_id__;
    if (threadIdx.x < sizeof name) compiled_for[threadIdx.x] = name[threadIdx.x];
#endif
}

int main() {
    hipDeviceProp_t properties;
    char name[sizeof compiled_for];
    name_target<<<1, sizeof name>>>();
    if (hipGetDeviceProperties(&properties, 0) != hipSuccess) return 1;
    if (hipMemcpyFromSymbol(name, compiled_for, sizeof name) != hipSuccess) return 1;
    std::printf("%s %s\n", properties.gcnArchName, name);
}
