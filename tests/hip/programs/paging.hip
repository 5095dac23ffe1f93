// `paging STEP...` does each step to an array of 8 MiB, and prints the microseconds that it took.
// The array is managed memory, unless the first step is `malloc`.

#include <hip/hip_runtime.h>

#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>

constexpr size_t BLOCK = 2 << 20, SIZE = 4 * BLOCK, PAGE = 4096;

__global__ void touch(char* bytes) { bytes[(blockIdx.x * blockDim.x + threadIdx.x) * PAGE]++; }

__global__ void add(const float4* a, const float4* b, float4* sum) {
    size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    sum[i] = b ? a[i] + b[i] : a[i];
}

char* aligned(void* start) { return (char*)((uintptr_t(start) + BLOCK - 1) / BLOCK * BLOCK); }

int main(int argc, char** argv) {
    void* memory;
    if (hipMallocManaged(&memory, SIZE + BLOCK)) return 1;
    char* bytes = aligned(memory);
    auto launch = [&](size_t size) {
        touch<<<size / PAGE / 64, 64>>>(bytes);
        return hipGetLastError();
    };
    auto stream = [&](bool adds) {
        auto part = [&](int number) { return (float4*)(bytes + number * BLOCK); };
        add<<<BLOCK / sizeof(float4) / 256, 256>>>(part(0), adds ? part(1) : nullptr, part(2));
        return hipGetLastError();
    };
    auto advise = [&](hipMemoryAdvise advice, int place) {
        return hipMemAdvise(bytes, SIZE, advice, place);
    };
    std::map<std::string, std::function<hipError_t()>> steps = {
        {"malloc", [&] { return bytes = aligned(std::calloc(SIZE + BLOCK, 1)), hipSuccess; }},
        {"kernel", [&] { return launch(SIZE); }},
        {"kernel-on-half", [&] { return launch(SIZE / 2); }},
        {"copy", [&] { return stream(false); }},
        {"add", [&] { return stream(true); }},
        {"read", [&] { return (void)*(volatile char*)(bytes + BLOCK), hipSuccess; }},
        {"write", [&] { return bytes[BLOCK]++, hipSuccess; }},
        {"fill-elsewhere", [&] { return hipMemset(bytes + 3 * BLOCK, 0, PAGE); }},
        {"to-gpu", [&] { return hipMemPrefetchAsync(bytes, SIZE, 0); }},
        {"to-host", [&] { return hipMemPrefetchAsync(bytes, BLOCK, hipCpuDeviceId); }},
        {"prefer-host", [&] { return advise(hipMemAdviseSetPreferredLocation, hipCpuDeviceId); }},
        {"in-place", [&] { return advise(hipMemAdviseSetAccessedBy, 0); }},
        {"crash", [&] { return *(volatile char*)8 = 0, hipSuccess; }},
        // It leaves room for two or three blocks.
        {"crowd", [&] {
             void *room, *rest;
             (void)hipMalloc(&room, 5 * BLOCK / 2);
             while (hipMalloc(&rest, BLOCK) == hipSuccess) continue;
             (void)hipGetLastError();
             return hipFree(room);
         }},
    };
    for (int index = 1; index < argc; index++) {
        auto start = std::chrono::steady_clock::now();
        if (steps.at(argv[index])() || hipDeviceSynchronize()) return 1;
        std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
        std::printf("%f\n", taken.count());
    }
}
