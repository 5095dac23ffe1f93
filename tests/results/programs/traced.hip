// `traced CASE` does a little of everything that a trace shows.

#include <hip/hip_runtime.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

// Debian 12 has no libroctx64 to link with.
extern "C" {
__attribute__((weak)) int roctxRangePushA(const char*);
__attribute__((weak)) int roctxRangePop();
__attribute__((weak)) void roctxMarkA(const char*);
__attribute__((weak)) uint64_t roctxRangeStartA(const char*);
__attribute__((weak)) void roctxRangeStop(uint64_t);
}

#define CHECK(call) ((call) == hipSuccess || (std::printf("failed: %s\n", #call), std::exit(1), 0))

constexpr int SIZE = 1 << 18;

__global__ void scale(float* data, int count) {
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index < count) data[index] *= 2;
}

template <typename A, int B>
__global__ void größe(float* data) {
    data[threadIdx.x] += B;  // </script><img src=x onerror="document.title='hacked'"> & 'ü', =1+1
}

__global__ void wild(float* data) { data[1ul << 40] = 1; }

float* device_data() {
    float* data;
    CHECK(hipMalloc(&data, SIZE * sizeof(float)));
    return data;
}

// Five kernels, of which the ranges hold numbers 0 to 3, 1 to 2, and 3 to 4.
void everything() {
    roctxRangePushA("=outer, \"quoted\" <b>é</b>");
    std::vector<float> host(SIZE, 1);
    float* data = device_data();
    CHECK(hipMemcpy(data, host.data(), SIZE * sizeof(float), hipMemcpyHostToDevice));
    scale<<<4, 256>>>(data, 1024);
    if (roctxRangePushA("inner") != 1) std::exit(1);
    scale<<<4, 256>>>(data, 1024);
    größe<std::pair<int, char>, 3><<<1, 64>>>(data);
    roctxRangePop();
    uint64_t range = roctxRangeStartA("started");
    scale<<<4, 256>>>(data, 1024);
    roctxRangePop();
    roctxMarkA("mark");
    scale<<<4, 256>>>(data, 1024);
    roctxRangeStop(range);
    CHECK(hipDeviceSynchronize());
    CHECK(hipMemcpy(host.data(), data, SIZE * sizeof(float), hipMemcpyDeviceToHost));
    std::printf("%g\n", host[0]);
    CHECK(hipFree(data));
    roctxRangePushA("left open");
}

// Prints the time of 3 x `count` kernels, which overlap.
void streams(int count) {
    float* data = device_data();
    hipStream_t streams[3];
    hipEvent_t start, end;
    for (auto& stream : streams) CHECK(hipStreamCreate(&stream));
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&end));
    CHECK(hipEventRecord(start, streams[0]));
    for (int launch = 0; launch < 3 * count; launch++)
        scale<<<32, 256, 0, streams[launch % 3]>>>(data + launch % 3 * 8192, 8192);
    CHECK(hipEventRecord(end, streams[0]));
    for (auto& stream : streams) CHECK(hipStreamSynchronize(stream));
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, start, end));
    std::printf("%f\n", milliseconds);
}

// Two threads here and one in a child launch ten kernels each.
void family(char* program) {
    auto work = [] {
        float* data = device_data();
        for (int launch = 0; launch < 10; launch++) scale<<<1, 64>>>(data, 64);
        CHECK(hipDeviceSynchronize());
    };
    if (!program) return work();
    std::thread other(work);
    work();
    other.join();
    if (fork() == 0) execl(program, program, "child", nullptr);
    int status;
    wait(&status);
    if (status) std::exit(1);
}

int main(int argc, char** argv) {
    std::string name = argv[1];
    if (name == "everything") everything();
    if (name == "streams") streams(std::atoi(argv[2]));
    if (name == "family") family(argv[0]);
    if (name == "child") family(nullptr);
    if (name == "calls")
        for (int call = 0, device; call < std::atoi(argv[2]); call++) CHECK(hipGetDevice(&device));
    if (name == "fault" || name == "killed" || name == "hang") {
        scale<<<1, 64>>>(device_data(), 64);
        if (name == "fault") wild<<<1, 1>>>(device_data());
        CHECK(hipDeviceSynchronize());
        if (name == "killed") std::raise(SIGKILL);
        std::puts("waiting");
        std::fflush(stdout);
        pause();
    }
}
