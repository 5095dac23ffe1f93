// What the tests of full-system mode have a guest do. The first argument names it.

#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#include "../../study/programs/m5ops.h"

#define CHECK(call)                                                            \
    do {                                                                       \
        if (hipError_t error = (call)) {                                       \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
            std::exit(1);                                                      \
        }                                                                      \
    } while (0)

constexpr int COUNT = 1 << 16;

__host__ __device__ unsigned mixed(unsigned value, unsigned step) {
    return (value ^ value >> 13) * 0x9e3779b1u + step;
}

__global__ void mix(unsigned* values, unsigned step) {
    unsigned& value = values[blockIdx.x * blockDim.x + threadIdx.x];
    value = mixed(value, step);
}

// Counts in memory and in a register until it is told to stop, so a lost or repeated step shows.
__global__ void count_until(volatile int* flags, unsigned* counts) {
    unsigned own = 0;
    flags[1] = 1;
    for (; !flags[0]; own++) atomicAdd(&counts[0], 1);
    counts[1] = own;
}

// Each step is a kernel, and a line with the sum of the values. The host keeps its own copy.
int steps(int checkpoint_before) {
    std::vector<unsigned> expected(COUNT), found(COUNT);
    for (int i = 0; i < COUNT; i++) expected[i] = i;
    unsigned* values;
    CHECK(hipMalloc(&values, COUNT * sizeof *values));
    CHECK(hipMemcpy(values, expected.data(), COUNT * sizeof *values, hipMemcpyHostToDevice));
    // It differs from run to run, unless a run is another's continuation.
    unsigned salt;
    if (getentropy(&salt, sizeof salt)) return 1;
    std::printf("begun\n");
    for (int step = 0; step < 6; step++) {
        if (step == checkpoint_before) {
            map_m5_mem();
            m5_checkpoint_addr(0, 0);
        }
        if (step == 4) m5_work_begin(0, 0);
        mix<<<COUNT / 256, 256>>>(values, salt + step);
        if (step == 4) m5_work_end(0, 0);
        CHECK(hipMemcpy(found.data(), values, COUNT * sizeof *values, hipMemcpyDeviceToHost));
        unsigned sum = 0;
        for (unsigned& value : expected) sum += value = mixed(value, salt + step);
        std::printf("step %d: %08x %s\n", step, sum, found == expected ? "right" : "WRONG");
        if (checkpoint_before < 0) std::fflush(stdout);
    }
    return 0;
}

// The kernel runs for at least so many seconds, and until the command has ended.
int long_kernel(int seconds, const char* command) {
    volatile int* flags;
    unsigned *counts, found[2];
    CHECK(hipHostMalloc((void**)&flags, 2 * sizeof(int), hipHostMallocCoherent));
    CHECK(hipMalloc(&counts, sizeof found));
    CHECK(hipMemset(counts, 0, sizeof found));
    flags[0] = flags[1] = 0;
    count_until<<<1, 1>>>(flags, counts);
    while (!flags[1]) usleep(1000);
    std::printf("running\n");
    std::fflush(stdout);
    time_t began = time(nullptr);
    int status = std::system(command);
    while (time(nullptr) <= began + seconds) sleep(1);
    flags[0] = 1;
    CHECK(hipMemcpy(found, counts, sizeof found, hipMemcpyDeviceToHost));
    std::printf("counts %s\n", found[0] && found[0] == found[1] ? "agree" : "DIFFER");
    return status != 0;
}

int event_times() {
    unsigned* values;
    hipEvent_t start, stop;
    CHECK(hipMalloc(&values, COUNT * sizeof *values));
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    for (int kernels : {1, 1, 10, 100}) {
        CHECK(hipEventRecord(start));
        for (int i = 0; i < kernels; i++) mix<<<COUNT / 256, 256>>>(values, i);
        CHECK(hipEventRecord(stop));
        CHECK(hipEventSynchronize(stop));
        float milliseconds;
        CHECK(hipEventElapsedTime(&milliseconds, start, stop));
        std::printf("%d %f\n", kernels, milliseconds);
    }
    return 0;
}

int main(int count, char** arguments) {
    std::string what = arguments[1];
    if (what == "steps") return steps(count > 2 ? std::atoi(arguments[2]) : -1);
    if (what == "long") return long_kernel(std::atoi(arguments[2]), arguments[3]);
    if (what == "events") return event_times();
    if (what == "wild") mix<<<1, 1>>>(reinterpret_cast<unsigned*>(0x123456789000), 0);
    return hipDeviceSynchronize();
}
