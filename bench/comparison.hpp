// What the programs that time kernels share: inputs, the warm-up and the check of results.

#pragma once

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "common.hpp"

// The same values on the host and on the GPU.
template <typename T>
struct Array {
    std::vector<T> host;
    T* device;

    explicit Array(std::vector<T> values) : host(std::move(values)) {
        CHECK(hipMalloc(&device, bytes()));
        CHECK(hipMemcpy(device, host.data(), bytes(), hipMemcpyHostToDevice));
    }
    size_t bytes() const { return host.size() * sizeof(T); }
};

inline uint32_t random_below(uint32_t limit) {
    static std::mt19937 generator(1);
    return generator() % limit;
}

inline float random_between(float low, float high) {
    return low + (high - low) * random_below(1 << 24) / (1 << 24);
}

template <typename Make>
auto generated(size_t count, Make make) {
    std::vector<decltype(make())> values(count);
    std::generate(values.begin(), values.end(), make);
    return Array(std::move(values));
}

template <typename T>
Array<T> random_integers(size_t count, uint32_t limit) {
    return generated(count, [=] { return T(random_below(limit)); });
}

inline Array<float> random_floats(size_t count, float low, float high) {
    return generated(count, [=] { return random_between(low, high); });
}

// `tolerance` is a share of the largest element.
template <typename T>
void require_equal_sides(const Array<T>& array, double tolerance) {
    std::vector<T> actual(array.host.size());
    CHECK(hipMemcpy(actual.data(), array.device, array.bytes(), hipMemcpyDeviceToHost));
    double margin = tolerance * *std::max_element(array.host.begin(), array.host.end());
    auto agree = [=](double a, double b) { return std::abs(a - b) <= margin; };
    auto [wrong, expected] = std::mismatch(actual.begin(), actual.end(), array.host.begin(), agree);
    if (wrong != actual.end()) {
        std::fprintf(stderr, "element %td is %.10g on the GPU and %.10g in C\n",
                     wrong - actual.begin(), double(*wrong), double(*expected));
        std::exit(EXIT_FAILURE);
    }
}

struct Method {
    int rounds;
    // Whether the work is repeated, untimed, until standard input ends.
    bool warms_up;

    template <typename Work>
    void warm_up(Work work) const {
        if (!warms_up) return;
        work();
        std::puts("warming up");
        std::fflush(stdout);
        for (pollfd input{STDIN_FILENO, POLLIN}; poll(&input, 1, 0) == 0;) work();
    }
};

// Runs the benchmark that the command line `NAME ROUNDS [warm-up]` asks for.
inline int run_chosen(const std::map<std::string, std::function<void(Method)>>& benchmarks,
                      int argc, char** argv) {
    bool warms_up = argc == 4 && argv[3] == std::string("warm-up");
    if (argc != 3 + warms_up || !benchmarks.count(argv[1]) || std::atoi(argv[2]) < 1) {
        std::fprintf(stderr, "usage: %s NAME ROUNDS [warm-up]\n", argv[0]);
        return EXIT_FAILURE;
    }
    benchmarks.at(argv[1])({std::atoi(argv[2]), warms_up});
    return EXIT_SUCCESS;
}

inline void finish_launches() {
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
}

// The better of two runs, so that the work is also timed with its own data in the CPU's caches.
template <typename Work>
double warm_seconds_for(Work work) {
    return std::min(seconds_for(work), seconds_for(work));
}
