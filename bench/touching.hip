// Writes, and then reads and writes again, as many MiB of device memory as it is told to.

#include "common.hpp"

__global__ void fill(unsigned* data) { data[blockIdx.x * 256 + threadIdx.x] = threadIdx.x; }

__global__ void change(unsigned* data) { data[blockIdx.x * 256 + threadIdx.x] *= 3; }

int main(int, char** argv) {
    size_t size = size_t(std::atoi(argv[1])) << 20;
    unsigned* data;
    CHECK(hipMalloc(&data, size));
    fill<<<size / 1024, 256>>>(data);
    change<<<size / 1024, 256>>>(data);
    CHECK(hipDeviceSynchronize());
}
