// The microbenchmarks in which launches, events or copies are much of the time.

#include <chrono>
#include <utility>

#include "host.hpp"

constexpr int LAUNCHES = 8;
constexpr size_t MEBIBYTE = 1 << 20;

KERNEL quarter(double* a, const double* b, int count) {
    int i = thread_index();
    if (i < count) a[i] = b[i] * 0.25;
}

KERNEL triad(float* __restrict__ a, const float* __restrict__ b, const float* __restrict__ c,
             int count) {
    int i = thread_index();
    if (i < count) a[i] = b[i] + 1.75f * c[i];
}

__device__ float advance(float value) { return fmaf(value, 1.0000001f, 0.0000001f); }
__device__ double advance(double value) { return fma(value, 1.0000001, 0.0000001); }
__device__ int advance(int value) { return value * 3 + 1; }

template <typename Value>
__global__ void four_chains(Value* results, int operations) {
    Value a = threadIdx.x, b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 1
    for (int pass = 0; pass < operations / 4; pass++) {
        a = advance(a), b = advance(b), c = advance(c), d = advance(d);
    }
    results[threadIdx.x] = a + b + c + d;
}

template <typename Value>
double time_loop(int operations, int block) {
    DeviceArray<Value> results(block);
    return event_microseconds([&] { four_chains<Value><<<1, block>>>(results, operations); });
}

double time_triad(int count, int block) {
    DeviceArray<float> a(count), b(count), c(count);
    return event_microseconds([&] { triad<<<blocks_for(count, block), block>>>(a, b, c, count); });
}

template <hipMemcpyKind KIND>
double time_copy(int mebibytes, int) {
    size_t size = mebibytes * MEBIBYTE;
    std::vector<char> host(size);
    DeviceArray<char> first(size), second(size);
    char* to = KIND == hipMemcpyDeviceToHost ? host.data() : first;
    char* from = KIND == hipMemcpyHostToDevice ? host.data() : second;
    return event_microseconds([&] { CHECK(hipMemcpy(to, from, size, KIND)); });
}

template <typename Work>
double host_microseconds(Work work) {
    auto start = std::chrono::steady_clock::now();
    work();
    CHECK(hipDeviceSynchronize());
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    return taken.count();
}

// The time that one more launch adds, whether it is made directly or from a graph.
template <bool GRAPH>
double time_launches(int count, int block) {
    DeviceArray<double> first(count), second(count);
    auto launch = [&](int launches, hipStream_t stream) {
        double *a = first, *b = second;
        for (int done = 0; done < launches; done++, std::swap(a, b)) {
            quarter<<<count / block + 1, block, 0, stream>>>(a, b, count);
        }
    };
    auto time = [&](int launches) {
        if (!GRAPH) return host_microseconds([&] { launch(launches, nullptr); });
        hipStream_t stream;
        hipGraph_t graph;
        hipGraphExec_t executable;
        CHECK(hipStreamCreate(&stream));
        CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
        launch(launches, stream);
        CHECK(hipStreamEndCapture(stream, &graph));
        CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
        double taken = host_microseconds([&] { CHECK(hipGraphLaunch(executable, stream)); });
        CHECK(hipGraphExecDestroy(executable));
        CHECK(hipGraphDestroy(graph));
        CHECK(hipStreamDestroy(stream));
        return taken;
    };
    time(2);
    double few = time(2);
    return (time(2 + LAUNCHES) - few) / LAUNCHES;
}

int main(int count, char** words) {
    Benchmarks benchmarks = {
        {"fp32", time_loop<float>},
        {"fp64", time_loop<double>},
        {"int32", time_loop<int>},
        {"triad", time_triad},
        {"h2d", time_copy<hipMemcpyHostToDevice>},
        {"d2h", time_copy<hipMemcpyDeviceToHost>},
        {"d2d", time_copy<hipMemcpyDeviceToDevice>},
        {"stream", time_launches<false>},
        {"graph", time_launches<true>},
    };
    return run_benchmarks(benchmarks, count, words);
}
