// `kernels NAME ROUNDS [warm-up]` runs one kernel and its C counterpart in turn, requires the same
// results, and prints the best time of each as JSON. With `warm-up` it first repeats the kernel
// until standard input ends: `sleep 5 | wavetank run -- kernels gemm 5 warm-up`.

#include <fstream>
#include <utility>

#include "comparison.hpp"
#include "gpu_kernels.hpp"

struct Shape {
    dim3 groups, group;
    size_t output_count;
    // Without one, the inputs keep all arithmetic exact.
    double tolerance = 0;

    Shape within(double share) const { return {groups, group, output_count, share}; }
    Shape giving(size_t count) const { return {groups, group, count, tolerance}; }
};

Shape line(int count) { return {dim3(count / GROUP), dim3(GROUP), size_t(count)}; }
Shape striding(size_t output_count) { return line(STRIDING_GROUPS * GROUP).giving(output_count); }
Shape plane(int size, int width = TILE) {
    int height = GROUP / width;
    return {dim3(size / width, size / height), dim3(width, height), size_t(size) * size};
}

// For another simulator, if BENCH_ARRAYS names a folder.
template <typename T>
void save(const Array<T>& array, const std::string& name) {
    if (const char* folder = std::getenv("BENCH_ARRAYS")) {
        std::ofstream(folder + ("/" + name)).write((const char*)array.host.data(), array.bytes());
    }
}

template <typename Output, typename... Inputs>
void compare(Method method, Shape shape, void (*kernel)(Output*, const Inputs*...),
             void (*host_kernel)(Output*, const Inputs*...), const Array<Inputs>&... inputs) {
    Array<Output> output{std::vector<Output>(shape.output_count)};
    auto on_gpu = [&] {
        kernel<<<shape.groups, shape.group>>>(output.device, inputs.device...);
        finish_launches();
    };
    auto on_host = [&] { host_kernel(output.host.data(), inputs.host.data()...); };
    method.warm_up(on_gpu);
    on_host();
    [[maybe_unused]] int saved = 0;
    (save(inputs, "input-" + std::to_string(saved++)), ...);
    save(output, "expected");
    // Some kernels add to their output, so both sides start from the same.
    std::fill(output.host.begin(), output.host.end(), 0);
    CHECK(hipMemcpy(output.device, output.host.data(), output.bytes(), hipMemcpyHostToDevice));
    double gpu = INFINITY, host = INFINITY;
    for (int round = 0; round < method.rounds; round++) {
        gpu = std::min(gpu, warm_seconds_for(on_gpu));
        host = std::min(host, warm_seconds_for(on_host));
    }
    require_equal_sides(output, shape.tolerance);
    std::printf("{\"gpu_seconds\": %.9f, \"c_seconds\": %.9f}\n", gpu, host);
}

Option random_option() {
    return {random_between(10, 30), random_between(10, 30), random_between(0.25, 10)};
}

Body random_body() {
    return {random_between(-1, 1), random_between(-1, 1), random_between(-1, 1),
            random_between(1, 2)};
}

Word random_word() {
    Word word{int(LONGEST_WORD - random_below(LONGEST_WORD / 2))};
    for (char& letter : word.letters) letter = "ACGT"[random_below(4)];
    return word;
}

// From 0, in random steps of 1 to `longest_step`.
template <typename T>
Array<T> rising(size_t count, uint32_t longest_step) {
    T next = 0;
    return generated(count, [&] {
        return std::exchange(next, next + 1 + random_below(longest_step));
    });
}

const std::map<std::string, std::function<void(Method)>> BENCHMARKS = {
    {"stream", [](Method method) {
        compare(method, line(STREAM_COUNT), stream, host_stream,
                random_integers<float>(STREAM_COUNT, 1000),
                random_integers<float>(STREAM_COUNT, 1000));
    }},
    {"gemm", [](Method method) {
        compare(method, plane(GEMM_SIZE), gemm, host_gemm,
                random_integers<float>(GEMM_SIZE * GEMM_SIZE, 100),
                random_integers<float>(GEMM_SIZE * GEMM_SIZE, 100));
    }},
    {"stencil", [](Method method) {
        compare(method, plane(STENCIL_SIZE, 32), stencil, host_stencil,
                random_integers<float>(STENCIL_SIZE * STENCIL_SIZE, 1000));
    }},
    {"reduction", [](Method method) {
        compare(method, striding(1), reduction, host_reduction,
                random_integers<uint32_t>(REDUCTION_COUNT, UINT32_MAX));
    }},
    {"mandelbrot", [](Method method) {
        compare(method, plane(MANDELBROT_SIZE), mandelbrot, host_mandelbrot);
    }},
    {"gather", [](Method method) {
        compare(method, line(GATHER_COUNT), gather, host_gather,
                random_integers<float>(GATHER_TABLE_SIZE, 1000000),
                random_integers<uint32_t>(GATHER_COUNT, GATHER_TABLE_SIZE));
    }},
    {"histogram", [](Method method) {
        compare(method, striding(HISTOGRAM_BINS), histogram, host_histogram,
                random_integers<uint32_t>(HISTOGRAM_COUNT, HISTOGRAM_BINS));
    }},
    {"options", [](Method method) {
        compare(method, line(OPTION_COUNT).within(1e-5), options, host_options,
                generated(OPTION_COUNT, random_option));
    }},
    {"fourier", [](Method method) {
        compare(method, line(FOURIER_SIZE).within(1e-5), fourier, host_fourier,
                random_floats(FOURIER_SIZE, -1, 1));
    }},
    {"softmax", [](Method method) {
        int count = SOFTMAX_ROWS * SOFTMAX_COLUMNS;
        compare(method, line(SOFTMAX_ROWS * 64).giving(count).within(1e-5), softmax, host_softmax,
                random_floats(count, -4, 4));
    }},
    {"nbody", [](Method method) {
        compare(method, line(BODY_COUNT).giving(3 * BODY_COUNT).within(1e-13), nbody, host_nbody,
                generated(BODY_COUNT, random_body));
    }},
    {"hash", [](Method method) {
        compare(method, line(HASH_COUNT), hash, host_hash,
                random_integers<uint32_t>(HASH_COUNT, UINT32_MAX));
    }},
    {"random", [](Method method) {
        compare(method, line(RANDOM_STREAMS), random_points, host_random,
                random_integers<uint64_t>(RANDOM_STREAMS, UINT32_MAX));
    }},
    {"sort", [](Method method) {
        compare(method, line(SORT_COUNT / 2).giving(SORT_COUNT), sort, host_sort,
                random_integers<uint32_t>(SORT_COUNT, UINT32_MAX));
    }},
    {"search", [](Method method) {
        auto table = rising<uint32_t>(SEARCH_TABLE_SIZE, 100);
        compare(method, line(SEARCH_COUNT), search, host_search, table,
                random_integers<uint32_t>(SEARCH_COUNT, table.host.back()));
    }},
    {"spmv", [](Method method) {
        auto row_starts = rising<int>(SPARSE_ROWS + 1, 32);
        int entries = row_starts.host.back();
        compare(method, line(SPARSE_ROWS), spmv, host_spmv, row_starts,
                random_integers<int>(entries, SPARSE_ROWS), random_integers<float>(entries, 100),
                random_integers<float>(SPARSE_ROWS, 100));
    }},
    {"atomics", [](Method method) {
        compare(method, line(SCATTER_COUNT).giving(SCATTER_BINS), atomics, host_atomics,
                random_integers<uint32_t>(SCATTER_COUNT, SCATTER_BINS),
                random_integers<uint32_t>(SCATTER_COUNT, 1000));
    }},
    {"scratch", [](Method method) {
        compare(method, line(WORD_PAIRS), scratch, host_scratch, generated(WORD_PAIRS, random_word),
                generated(WORD_PAIRS, random_word));
    }},
    {"transpose", [](Method method) {
        Shape shape = plane(TRANSPOSE_SIZE, TRANSPOSE_TILE);
        shape.groups.y = shape.groups.x;
        compare(method, shape, transpose, host_transpose, random_floats(shape.output_count, 0, 1));
    }},
    {"convolution", [](Method method) {
        compare(method, plane(IMAGE_SIZE), convolution, host_convolution,
                random_integers<float>(IMAGE_SIZE * IMAGE_SIZE, 256),
                random_integers<float>(FILTER_SIZE * FILTER_SIZE, 100));
    }},
    {"scan", [](Method method) {
        compare(method, line(SCAN_COUNT), scan, host_scan,
                random_integers<uint32_t>(SCAN_COUNT, 1000));
    }},
    {"bytes", [](Method method) {
        compare(method, line(PIXEL_COUNT), bytes, host_bytes,
                random_integers<uint8_t>(3 * PIXEL_COUNT, 256));
    }},
};

int main(int argc, char** argv) { return run_chosen(BENCHMARKS, argc, argv); }
