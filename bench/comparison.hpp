// Times work on the GPU beside the same work on the host, and requires the same results.

#pragma once

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>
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
};

template <typename Work>
void repeat_until_input_ends(Work work) {
    work();
    std::puts("warming up");
    std::fflush(stdout);
    for (pollfd input{STDIN_FILENO, POLLIN}; poll(&input, 1, 0) == 0;) work();
}

// Prints the best time of each side as JSON. Each side runs twice in a round, so that it is also
// timed with its own data in the CPU's caches.
template <typename Output, typename OnGpu, typename OnHost>
void compare_work(Method method, Array<Output>& output, double tolerance, OnGpu on_gpu,
                  OnHost on_host) {
    auto on_gpu_to_the_end = [&] {
        on_gpu();
        CHECK(hipGetLastError());
        CHECK(hipDeviceSynchronize());
    };
    if (method.warms_up) {
        repeat_until_input_ends(on_gpu_to_the_end);
        CHECK(hipMemcpy(output.device, output.host.data(), output.bytes(), hipMemcpyHostToDevice));
    }
    double gpu = INFINITY, host = INFINITY;
    for (int round = 0; round < method.rounds; round++) {
        gpu = std::min({gpu, seconds_for(on_gpu_to_the_end), seconds_for(on_gpu_to_the_end)});
        host = std::min({host, seconds_for(on_host), seconds_for(on_host)});
    }
    require_equal_sides(output, tolerance);
    std::printf("{\"gpu_seconds\": %.9f, \"c_seconds\": %.9f}\n", gpu, host);
}
