// `kernels NAME ROUNDS` runs one kernel and its C counterpart in turn, requires equal results,
// and prints the best time of each as JSON. The inputs keep all arithmetic exact.

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "common.hpp"
#include "host_kernels.h"

constexpr int GROUP = 256, TILE = 16, STRIDING_GROUPS = 512;

__device__ int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void stream(float* output, const float* a, const float* b) {
    int i = global_x();
    if (i < STREAM_COUNT) output[i] = a[i] + 3 * b[i];
}

__global__ void gemm(float* output, const float* a, const float* b) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, column = global_x(), row = global_y();
    float sum = 0;
    for (int start = 0; start < GEMM_SIZE; start += TILE) {
        a_tile[y][x] = a[row * GEMM_SIZE + start + x];
        b_tile[y][x] = b[(start + y) * GEMM_SIZE + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    output[row * GEMM_SIZE + column] = sum;
}

__global__ void stencil(float* output, const float* input) {
    int x = global_x(), y = global_y(), i = y * STENCIL_SIZE + x;
    if (x > 0 && x < STENCIL_SIZE - 1 && y > 0 && y < STENCIL_SIZE - 1) {
        output[i] = input[i - 1] + input[i + 1] + input[i - STENCIL_SIZE] +
                    input[i + STENCIL_SIZE] - 4 * input[i];
    }
}

__global__ void reduction(uint32_t* output, const uint32_t* input) {
    __shared__ uint32_t sums[GROUP];
    uint32_t sum = 0;
    for (int i = global_x(); i < REDUCTION_COUNT; i += gridDim.x * blockDim.x) sum += input[i];
    sums[threadIdx.x] = sum;
    for (int half = GROUP / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(output, sums[0]);
}

__global__ void mandelbrot(uint32_t* output) {
    int column = global_x(), row = global_y();
    float real = fmaf(column, 3.0f / MANDELBROT_SIZE, -2.0f);
    float imaginary = fmaf(row, 3.0f / MANDELBROT_SIZE, -1.5f);
    float x = 0, y = 0;
    uint32_t steps = 0;
    for (; steps < MANDELBROT_STEPS && fmaf(x, x, y * y) <= 4; steps++) {
        float next_x = fmaf(x, x, fmaf(-y, y, real));
        y = fmaf(x + x, y, imaginary);
        x = next_x;
    }
    output[row * MANDELBROT_SIZE + column] = steps;
}

__global__ void gather(float* output, const float* table, const uint32_t* indices) {
    int i = global_x();
    if (i < GATHER_COUNT) output[i] = table[indices[i]];
}

__global__ void histogram(uint32_t* output, const uint32_t* input) {
    static_assert(HISTOGRAM_BINS == GROUP, "each work-item looks after one bin");
    __shared__ uint32_t bins[HISTOGRAM_BINS];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = global_x(); i < HISTOGRAM_COUNT; i += gridDim.x * blockDim.x) {
        atomicAdd(&bins[input[i]], 1);
    }
    __syncthreads();
    atomicAdd(&output[threadIdx.x], bins[threadIdx.x]);
}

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

template <typename T>
Array<T> random_integers(size_t count, uint32_t limit) {
    static std::mt19937 generator(1);
    std::vector<T> values(count);
    for (T& value : values) value = generator() % limit;
    return Array<T>(std::move(values));
}

template <typename T>
void require_equal_sides(const Array<T>& array) {
    std::vector<T> actual(array.host.size());
    CHECK(hipMemcpy(actual.data(), array.device, array.bytes(), hipMemcpyDeviceToHost));
    auto [wrong, expected] = std::mismatch(actual.begin(), actual.end(), array.host.begin());
    if (wrong != actual.end()) {
        std::fprintf(stderr, "element %td is %.10g on the GPU and %.10g in C\n",
                     wrong - actual.begin(), double(*wrong), double(*expected));
        std::exit(EXIT_FAILURE);
    }
}

struct Shape {
    dim3 groups, group;
    size_t output_count;
};

Shape line(int count) { return {dim3(count / GROUP), dim3(GROUP), size_t(count)}; }
Shape striding(size_t output_count) { return {dim3(STRIDING_GROUPS), dim3(GROUP), output_count}; }
Shape plane(int size, int width = TILE) {
    int height = GROUP / width;
    return {dim3(size / width, size / height), dim3(width, height), size_t(size) * size};
}

// Each side runs twice in a round, so that it is also timed with its own data in the CPU's caches.
template <typename Output, typename... Inputs>
void compare(int rounds, Shape shape, void (*kernel)(Output*, const Inputs*...),
             void (*host_kernel)(Output*, const Inputs*...), const Array<Inputs>&... inputs) {
    Array<Output> output{std::vector<Output>(shape.output_count)};
    auto run_on_gpu = [&] {
        kernel<<<shape.groups, shape.group>>>(output.device, inputs.device...);
        CHECK(hipGetLastError());
        CHECK(hipDeviceSynchronize());
    };
    auto run_on_host = [&] { host_kernel(output.host.data(), inputs.host.data()...); };
    double gpu = INFINITY, host = INFINITY;
    for (int round = 0; round < rounds; round++) {
        gpu = std::min({gpu, seconds_for(run_on_gpu), seconds_for(run_on_gpu)});
        host = std::min({host, seconds_for(run_on_host), seconds_for(run_on_host)});
    }
    require_equal_sides(output);
    std::printf("{\"gpu_seconds\": %.9f, \"c_seconds\": %.9f}\n", gpu, host);
}

const std::map<std::string, std::function<void(int)>> BENCHMARKS = {
    {"stream", [](int rounds) {
        compare(rounds, line(STREAM_COUNT), stream, host_stream,
                random_integers<float>(STREAM_COUNT, 1000),
                random_integers<float>(STREAM_COUNT, 1000));
    }},
    {"gemm", [](int rounds) {
        compare(rounds, plane(GEMM_SIZE), gemm, host_gemm,
                random_integers<float>(GEMM_SIZE * GEMM_SIZE, 100),
                random_integers<float>(GEMM_SIZE * GEMM_SIZE, 100));
    }},
    {"stencil", [](int rounds) {
        compare(rounds, plane(STENCIL_SIZE, 32), stencil, host_stencil,
                random_integers<float>(STENCIL_SIZE * STENCIL_SIZE, 1000));
    }},
    {"reduction", [](int rounds) {
        compare(rounds, striding(1), reduction, host_reduction,
                random_integers<uint32_t>(REDUCTION_COUNT, UINT32_MAX));
    }},
    {"mandelbrot", [](int rounds) {
        compare(rounds, plane(MANDELBROT_SIZE), mandelbrot, host_mandelbrot);
    }},
    {"gather", [](int rounds) {
        compare(rounds, line(GATHER_COUNT), gather, host_gather,
                random_integers<float>(GATHER_TABLE_SIZE, 1000000),
                random_integers<uint32_t>(GATHER_COUNT, GATHER_TABLE_SIZE));
    }},
    {"histogram", [](int rounds) {
        compare(rounds, striding(HISTOGRAM_BINS), histogram, host_histogram,
                random_integers<uint32_t>(HISTOGRAM_COUNT, HISTOGRAM_BINS));
    }},
};

int main(int argc, char** argv) {
    if (argc != 3 || !BENCHMARKS.count(argv[1])) {
        std::fprintf(stderr, "usage: %s NAME ROUNDS\n", argv[0]);
        return EXIT_FAILURE;
    }
    BENCHMARKS.at(argv[1])(std::atoi(argv[2]));
}
