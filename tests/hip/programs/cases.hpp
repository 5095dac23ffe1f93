// A test program is a list of named cases. It runs those named on its command line, or all of
// them, and prints "PASSED name" or "FAILED name: reason" for each.

#pragma once

#include <hip/hip_runtime.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

constexpr int WAVE = 64;

struct Case {
    std::string name;
    void (*run)();
};
inline std::vector<Case> cases;

#define CASE(name)                                                         \
    static void case_##name();                                             \
    static int listed_##name = (cases.push_back({#name, case_##name}), 0); \
    static void case_##name()

#define EXPECT(condition) ((condition) ? void() : fail("line ", __LINE__, ": ", #condition))
#define EXPECT_STATUS(call, status) expect_status(call, status, __LINE__)
#define CHECK(call) EXPECT_STATUS(call, hipSuccess)

template <typename... Parts>
[[noreturn]] void fail(const Parts&... parts) {
    std::ostringstream message;
    message.precision(17);
    (message << ... << parts);
    throw std::runtime_error(message.str());
}

inline void expect_status(hipError_t actual, hipError_t expected, int line) {
    if (actual != expected) {
        fail("line ", line, ": ", hipGetErrorName(actual), ", not ", hipGetErrorName(expected));
    }
}

// Requires that values[i] == expected(i) for every i below count.
template <typename T, typename Expected>
void expect_each(const T* values, size_t count, Expected expected) {
    for (size_t i = 0; i < count; i++) {
        T right = expected(i);
        if (values[i] != right) fail("element ", i, " is ", +values[i], ", not ", +right);
    }
}

template <typename T, typename Expected>
void expect_each(const std::vector<T>& values, Expected expected) {
    expect_each(values.data(), values.size(), expected);
}

template <typename T>
void expect_equal(const std::vector<T>& values, const std::vector<T>& expected) {
    EXPECT(values.size() == expected.size());
    expect_each(values, [&](size_t i) { return expected[i]; });
}

template <typename T>
std::vector<T> random_bits(size_t count, unsigned seed = 1) {
    std::mt19937_64 generator(seed);
    std::vector<T> values(count);
    for (T& value : values) value = generator();
    return values;
}

// Device memory that is freed at the end of its scope.
template <typename T>
struct DeviceArray {
    T* data;
    const size_t count, bytes = count * sizeof(T);

    explicit DeviceArray(size_t count) : DeviceArray(std::vector<T>(count)) {}
    explicit DeviceArray(const std::vector<T>& values) : count(values.size()) {
        CHECK(hipMalloc(&data, bytes));
        CHECK(hipMemcpy(data, values.data(), bytes, hipMemcpyHostToDevice));
    }
    DeviceArray(const DeviceArray&) = delete;
    ~DeviceArray() { (void)hipFree(data); }

    std::vector<T> read() const {
        CHECK(hipGetLastError());
        std::vector<T> values(count);
        CHECK(hipMemcpy(values.data(), data, bytes, hipMemcpyDeviceToHost));
        return values;
    }
};

__device__ inline int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

template <typename Body>
__global__ void for_each_kernel(int count, Body body) {
    if (global_index() < count) body(global_index());
}

// Queues body(i) for every i below count, in work-groups of 256.
template <typename Body>
void for_each(int count, Body body, hipStream_t stream = nullptr) {
    for_each_kernel<<<(count + 255) / 256, 256, 0, stream>>>(count, body);
    CHECK(hipGetLastError());
}

// The values of function(i) on the GPU, for every i below count.
template <typename T, typename Function>
std::vector<T> on_gpu(int count, Function function) {
    DeviceArray<T> results(count);
    for_each(count, [=, data = results.data] __device__(int i) { data[i] = function(i); });
    return results.read();
}

template <typename Function>
void expect_same_as_host(int count, Function function) {
    expect_each(on_gpu<decltype(function(0))>(count, function), function);
}

// A well-mixed function of its argument: an input that the compiler cannot fold.
__host__ __device__ inline uint32_t scramble(uint32_t x) {
    x = (x ^ x >> 15) * 0x9e3779b1u + 0x7f4a7c15u;
    x = (x ^ x >> 13) * 0x9e3779b1u;
    return x ^ x >> 16;
}

inline int device_attribute(hipDeviceAttribute_t attribute) {
    int value;
    CHECK(hipDeviceGetAttribute(&value, attribute, 0));
    return value;
}

int main(int argc, char** argv) {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    int failures = 0;
    for (const Case& test : cases) {
        if (argc > 1 && !std::count(argv + 1, argv + argc, test.name)) continue;
        try {
            test.run();
            CHECK(hipDeviceSynchronize());
            std::printf("PASSED %s\n", test.name.c_str());
        } catch (const std::runtime_error& error) {
            std::printf("FAILED %s: %s\n", test.name.c_str(), error.what());
            (void)hipGetLastError();
            failures++;
        }
    }
    return failures != 0;
}
