// The program with which `wavetank setup-rocm` tries a ROCm out.

#include <hip/hip_runtime.h>

#include <cstdio>

constexpr int GROUPS = 4, GROUP_SIZE = 256, COUNT = GROUPS * GROUP_SIZE;

__global__ void add_up(int* total) { atomicAdd(total, blockIdx.x * blockDim.x + threadIdx.x); }

int main() {
    int total = 0, *device_total;
    hipError_t error = hipMalloc(&device_total, sizeof total);
    if (!error) error = hipMemset(device_total, 0, sizeof total);
    if (!error) {
        add_up<<<GROUPS, GROUP_SIZE>>>(device_total);
        error = hipMemcpy(&total, device_total, sizeof total, hipMemcpyDeviceToHost);
    }
    if (error || total != COUNT * (COUNT - 1) / 2) {
        std::printf("FAILED: the sum is %d, with %s\n", total, hipGetErrorName(error));
        return 1;
    }
    std::printf("PASSED: HIP %d.%d has added up %d numbers on the simulated GPU\n",
                HIP_VERSION_MAJOR, HIP_VERSION_MINOR, COUNT);
}
