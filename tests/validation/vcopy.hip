// The kernel whose hardware counters test_counters.py has, launched as it was then.

#include "../../validation/kernels/host.hpp"

__global__ void vcopy(double* a, double* b, double* c, int count, int stride) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) c[i] = a[i];
}

int main() {
    constexpr int COUNT = 1 << 20;
    DeviceArray<double> a(COUNT), b(COUNT), c(COUNT);
    vcopy<<<COUNT / 256, 256>>>(a, b, c, COUNT, 1);
    CHECK(hipDeviceSynchronize());
}
