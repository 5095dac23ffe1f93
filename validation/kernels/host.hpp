// The host's side of a whole program, which times benchmarks as their sources did.
//
// Its arguments are triples of a benchmark, a size and a block size. For each it prints a line
// with the microseconds that the runtime reported.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "common.hpp"

#define CHECK(call) check(call, #call)

inline void check(hipError_t error, const char* call) {
    if (error != hipSuccess) {
        std::fprintf(stderr, "%s: %s\n", call, hipGetErrorString(error));
        std::exit(EXIT_FAILURE);
    }
}

template <typename Element>
class DeviceArray {
public:
    explicit DeviceArray(const std::vector<Element>& values) {
        size_t size = values.size() * sizeof(Element);
        CHECK(hipMalloc(&elements, size));
        CHECK(hipMemcpy(elements, values.data(), size, hipMemcpyHostToDevice));
    }
    explicit DeviceArray(size_t count, Element value = 1)
        : DeviceArray(std::vector<Element>(count, value)) {}
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { CHECK(hipFree(elements)); }
    operator Element*() const { return elements; }

private:
    Element* elements;
};

inline int blocks_for(int count, int block) { return (count + block - 1) / block; }

template <typename Work>
double between_events(Work work) {
    hipEvent_t start, stop;
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    CHECK(hipEventRecord(start));
    work();
    CHECK(hipEventRecord(stop));
    CHECK(hipEventSynchronize(stop));
    CHECK(hipGetLastError());
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    CHECK(hipEventDestroy(start));
    CHECK(hipEventDestroy(stop));
    return milliseconds * 1e3;
}

// Does the steps once to warm up, and then takes the mean of their times.
template <typename... Steps>
double event_microseconds(Steps... steps) {
    (steps(), ...);
    CHECK(hipDeviceSynchronize());
    double total = 0;
    ((total += between_events(steps)), ...);
    return total / sizeof...(steps);
}

using Benchmarks = std::map<std::string, double (*)(int size, int block)>;

inline int run_benchmarks(const Benchmarks& benchmarks, int count, char** words) {
    for (int first = 1; first + 2 < count; first += 3) {
        auto benchmark = benchmarks.at(words[first]);
        std::printf("%f\n", benchmark(std::stoi(words[first + 1]), std::stoi(words[first + 2])));
    }
    return EXIT_SUCCESS;
}
