// Squares a million floats on the GPU and checks every one of them on the host.
//
//     hipcc --offload-arch=gfx90a examples/square.hip -o square
//     wavetank run -- ./square

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                            \
    do {                                                                       \
        hipError_t error = (call);                                             \
        if (error != hipSuccess) {                                             \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
            std::exit(EXIT_FAILURE);                                           \
        }                                                                      \
    } while (0)

__global__ void square(float* output, const float* input, size_t count) {
    size_t stride = size_t(gridDim.x) * blockDim.x;
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += stride) {
        output[i] = input[i] * input[i];
    }
}

int main() {
    const size_t count = 1000000;
    const size_t bytes = count * sizeof(float);

    hipDeviceProp_t properties;
    CHECK(hipGetDeviceProperties(&properties, 0));
    std::printf("Running on %s with %d compute units\n", properties.gcnArchName,
                properties.multiProcessorCount);

    std::vector<float> input(count), output(count);
    for (size_t i = 0; i < count; i++) {
        input[i] = 0.5f + 0.25f * i;
    }

    float *device_input, *device_output;
    CHECK(hipMalloc(&device_input, bytes));
    CHECK(hipMalloc(&device_output, bytes));
    CHECK(hipMemcpy(device_input, input.data(), bytes, hipMemcpyHostToDevice));
    square<<<512, 256>>>(device_output, device_input, count);
    CHECK(hipGetLastError());
    CHECK(hipMemcpy(output.data(), device_output, bytes, hipMemcpyDeviceToHost));
    CHECK(hipFree(device_input));
    CHECK(hipFree(device_output));

    for (size_t i = 0; i < count; i++) {
        float expected = input[i] * input[i];
        if (output[i] != expected) {
            std::printf("FAILED: element %zu is %.9g, not %.9g\n", i, output[i], expected);
            return EXIT_FAILURE;
        }
    }
    std::printf("PASSED: %zu squares are right\n", count);
    return EXIT_SUCCESS;
}
