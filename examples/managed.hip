// Three ways to use managed memory, to compare the policies of `wavetank run --managed`.
// Usage: managed [MIB]

#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                            \
    if (hipError_t error = call) {                                             \
        std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error));     \
        std::exit(EXIT_FAILURE);                                               \
    }

constexpr int ROUNDS = 10;
constexpr size_t SPARSE_STEP = 1 << 16;

__global__ void increment(int* values, size_t count, size_t step) {
    size_t index = (size_t(blockIdx.x) * blockDim.x + threadIdx.x) * step;
    if (index < count) values[index]++;
}

// The host fills an array, the GPU adds to every `step`th element in each round, and the host
// checks those. With `host_joins`, the host adds to them in each round as well.
void run(const char* name, size_t count, int rounds, size_t step, bool host_joins) {
    int* values;
    CHECK(hipMallocManaged(&values, count * sizeof(int)));
    auto start = std::chrono::steady_clock::now();
    for (size_t i = 0; i < count; i++) values[i] = i;
    for (int round = 0; round < rounds; round++) {
        increment<<<(count / step + 255) / 256, 256>>>(values, count, step);
        CHECK(hipDeviceSynchronize());
        for (size_t i = 0; host_joins && i < count; i += step) values[i]++;
    }
    for (size_t i = 0; i < count; i += step) {
        if (values[i] != int(i) + rounds * (1 + host_joins)) {
            std::fprintf(stderr, "%s: element %zu is wrong\n", name, i);
            std::exit(EXIT_FAILURE);
        }
    }
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    std::printf("%-10s %8.3f ms\n", name, taken.count());
    CHECK(hipFree(values));
}

int main(int argc, char** argv) {
    size_t count = (argc > 1 ? std::atol(argv[1]) : 16) * (1ul << 20) / sizeof(int);
    run("streaming", count, 5 * ROUNDS, 1, false);
    run("ping-pong", count, ROUNDS, 1, true);
    run("sparse", count, ROUNDS, SPARSE_STEP, true);
}
