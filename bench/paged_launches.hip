// Times empty launches through the preloaded pager and around it, in turn, while 1,000 managed
// allocations are live. It prints the median ratio for each manner of launching.

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common.hpp"

constexpr int ALLOCATIONS = 1000, ROUNDS = 101, LAUNCHES = 50;
constexpr size_t SIZE = 16 << 10;

__global__ void empty(char*) {}

using Launch = hipError_t (*)(const void*, dim3, dim3, void**, size_t, hipStream_t);
struct Route {
    Launch launch;
    hipError_t (*wait)();
};

Route route_in(void* library) {
    return {reinterpret_cast<Launch>(dlsym(library, "hipLaunchKernel")),
            reinterpret_cast<hipError_t (*)()>(dlsym(library, "hipDeviceSynchronize"))};
}

double time_launches(Route route, char* memory, bool wait_for_each) {
    void* arguments[] = {&memory};
    return seconds_for([&] {
        for (int launch = 1; launch <= LAUNCHES; launch++) {
            CHECK(route.launch(reinterpret_cast<void*>(empty), 1, 1, arguments, 0, nullptr));
            if (wait_for_each || launch == LAUNCHES) CHECK(route.wait());
        }
    });
}

int main() {
    Dl_info hip;
    dladdr(dlsym(RTLD_DEFAULT, "hipGetDeviceCount"), &hip);
    Route paged = route_in(RTLD_DEFAULT), plain = route_in(dlopen(hip.dli_fname, RTLD_LAZY));
    if (paged.launch == plain.launch) {
        std::fputs("the pager is not loaded\n", stderr);
        return EXIT_FAILURE;
    }
    char* memory;
    for (int number = 0; number < ALLOCATIONS; number++) {
        CHECK(hipMallocManaged(&memory, SIZE));
        std::memset(memory, 1, SIZE);
    }
    time_launches(paged, memory, false);
    for (bool wait_for_each : {false, true}) {
        std::vector<double> ratios;
        for (int round = 0; round < ROUNDS; round++) {
            double with = time_launches(paged, memory, wait_for_each);
            ratios.push_back(with / time_launches(plain, memory, wait_for_each));
        }
        std::sort(ratios.begin(), ratios.end());
        std::printf("%f\n", ratios[ROUNDS / 2]);
    }
}
