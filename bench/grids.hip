// `grids GROUPS ... < /dev/null` times one light kernel on each of these grids, after a warm-up
// that lasts until standard input ends. For each it prints the best time, and the peak memory so
// far of its parent, which is wavetank. The kernel has one word of data.

#include <fstream>

#include "comparison.hpp"

constexpr int GROUP = 256, STEPS = 16, ROUNDS = 5;
constexpr double LEAST_SECONDS = 0.3;

__host__ __device__ uint32_t scramble(uint32_t value) {
    for (int step = 0; step < STEPS; step++) value = (value ^ value >> 15) * 0x2c1b3c6d;
    return value;
}

// No two work-items get the same value.
__global__ void find(uint32_t* finder, uint32_t wanted) {
    uint32_t item = blockIdx.x * GROUP + threadIdx.x;
    if (scramble(item) == wanted) *finder = item;
}

long peak_kibibytes() {
    std::ifstream status("/proc/" + std::to_string(getppid()) + "/status");
    std::string word;
    long value = 0;
    while (status >> word && word != "VmHWM:") continue;
    status >> value;
    return value;
}

int main(int argc, char** argv) {
    Array<uint32_t> finder{std::vector<uint32_t>(1)};
    auto launch = [&](int groups) {
        finder.host[0] = groups * GROUP - 1;
        find<<<groups, GROUP>>>(finder.device, scramble(finder.host[0]));
        finish_launches();
    };
    Method{ROUNDS, true}.warm_up([&] { launch(1000); });
    for (int index = 1; index < argc; index++) {
        double best = INFINITY, end = now() + LEAST_SECONDS;
        for (int round = 0; round < ROUNDS || now() < end; round++) {
            best = std::min(best, seconds_for([&] { launch(std::atoi(argv[index])); }));
        }
        require_equal_sides(finder, 0);
        std::printf("%c\"%s\": [%.9f, %ld]", index == 1 ? '{' : ',', argv[index], best,
                    peak_kibibytes());
    }
    std::puts("}");
}
