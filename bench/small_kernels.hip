// `small_kernels COUNT` launches so many kernels of four waves.

#include "common.hpp"

__global__ void increment(uint32_t* data) { data[threadIdx.x] += 1; }

int main(int, char** argv) {
    uint32_t count = std::atoi(argv[1]), *data, result;
    CHECK(hipMalloc(&data, 256 * sizeof *data));
    CHECK(hipMemset(data, 0, 256 * sizeof *data));
    for (uint32_t launch = 1; launch <= count; launch++) {
        increment<<<1, 256>>>(data);
        // HIP's own memory grows with each launch until it waits.
        if (launch % 10000 == 0) CHECK(hipDeviceSynchronize());
    }
    CHECK(hipMemcpy(&result, data, sizeof result, hipMemcpyDeviceToHost));
    return result == count ? EXIT_SUCCESS : EXIT_FAILURE;
}
