// Streams, events, callbacks, graphs, host threads and cooperative launches.

#include <hip/hip_runtime.h>
#include <hip/hip_cooperative_groups.h>

#include <future>
#include <numeric>

#include "cases.hpp"

constexpr int COUNT = 1000;

struct Stream {
    hipStream_t handle;
    Stream() { CHECK(hipStreamCreateWithFlags(&handle, hipStreamNonBlocking)); }
    ~Stream() { (void)hipStreamDestroy(handle); }
    operator hipStream_t() const { return handle; }
};

struct Event {
    hipEvent_t handle;
    Event() { CHECK(hipEventCreate(&handle)); }
    ~Event() { (void)hipEventDestroy(handle); }
    operator hipEvent_t() const { return handle; }
};

// Order matters to it: after steps with the digits 1, 2 and 3, a zero has become 123.
__global__ void append_digit(int* numbers, int digit) {
    if (global_index() < COUNT) numbers[global_index()] = numbers[global_index()] * 10 + digit;
}

void append(int* numbers, int digit, hipStream_t stream) {
    append_digit<<<4, 256, 0, stream>>>(numbers, digit);
}

void expect_all(const DeviceArray<int>& numbers, int number) {
    expect_each(numbers.read(), [=](int) { return number; });
}

__global__ void spin_until_set(int* flag) {
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {
    }
}

// Holds a stream up with a running kernel until the host opens it.
struct Gate {
    int* flag;
    explicit Gate(hipStream_t stream) {
        CHECK(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
        *flag = 0;
        spin_until_set<<<1, 1, 0, stream>>>(flag);
    }
    void open() { __atomic_store_n(flag, 1, __ATOMIC_RELEASE); }
    ~Gate() { open(), (void)hipHostFree(flag); }
};

CASE(more_streams_than_hardware_queues_each_keep_their_order) {
    Stream streams[9];
    DeviceArray<int> numbers(9 * COUNT);
    for (int digit = 1; digit <= 5; digit++) {
        for (int i = 0; i < 9; i++) append(numbers.data + i * COUNT, digit, streams[i]);
    }
    CHECK(hipDeviceSynchronize());
    expect_all(numbers, 12345);
}

CASE(the_null_stream_waits_for_blocking_streams_of_any_priority) {
    int least, greatest;
    hipStream_t urgent;
    DeviceArray<int> numbers(COUNT);
    CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    CHECK(hipStreamCreateWithPriority(&urgent, hipStreamDefault, greatest));
    Gate gate(urgent);
    append(numbers.data, 1, urgent);
    append(numbers.data, 2, nullptr);
    gate.open();
    expect_all(numbers, 12);
    CHECK(hipStreamDestroy(urgent));
}

CASE(more_launches_than_a_queue_holds) {
    DeviceArray<int> total(1);
    for (int i = 0; i < 20000; i++) for_each(1, [data = total.data] __device__(int) { ++*data; });
    EXPECT(total.read()[0] == 20000);
}

CASE(queries_tell_whether_work_has_ended) {
    Stream stream;
    Event event;
    Gate gate(stream);
    CHECK(hipEventRecord(event, stream));
    EXPECT_STATUS(hipStreamQuery(stream), hipErrorNotReady);
    EXPECT_STATUS(hipEventQuery(event), hipErrorNotReady);
    gate.open();
    while (hipEventQuery(event) == hipErrorNotReady) std::this_thread::yield();
    CHECK(hipEventQuery(event));
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipStreamQuery(stream));
    (void)hipGetLastError();
}

CASE(a_kernel_waits_for_a_later_kernel_in_another_stream) {
    Stream first, second;
    DeviceArray<int> flags(COUNT);
    spin_until_set<<<1, 1, 0, first>>>(flags.data);
    append(flags.data, 1, second);
    CHECK(hipStreamSynchronize(first));
    CHECK(hipStreamSynchronize(second));
    expect_all(flags, 1);
}

CASE(an_event_makes_one_stream_wait_for_another) {
    Stream first, second;
    Event event;
    DeviceArray<int> numbers(COUNT);
    Gate gate(first);
    append(numbers.data, 1, first);
    CHECK(hipEventRecord(event, first));
    CHECK(hipStreamWaitEvent(second, event, 0));
    append(numbers.data, 2, second);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    gate.open();
    CHECK(hipStreamSynchronize(second));
    expect_all(numbers, 12);
}

float milliseconds_for(int steps) {
    Event start, stop;
    DeviceArray<uint32_t> values(COUNT);
    CHECK(hipEventRecord(start));
    for_each(COUNT, [=, data = values.data] __device__(int i) {
        for (int step = 0; step < steps; step++) data[i] = scramble(data[i]);
    });
    CHECK(hipEventRecord(stop));
    CHECK(hipEventSynchronize(stop));
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    return milliseconds;
}

// These are times on the device's clock, which the host's speed does not affect.
CASE(event_times_grow_with_the_work) {
    float little = milliseconds_for(1), much = milliseconds_for(20000);
    EXPECT(little > 0);
    EXPECT(much > little);
}

CASE(callbacks_run_between_the_work_around_them) {
    Stream stream;
    int* numbers;
    CHECK(hipHostMalloc(&numbers, COUNT * sizeof(int)));
    std::fill_n(numbers, COUNT, 0);
    auto append_two = [](hipStream_t, hipError_t status, void* data) {
        int* numbers = static_cast<int*>(data);
        for (int i = 0; i < COUNT; i++) numbers[i] = numbers[i] * 10 + 2 + status;
    };
    for (int digit : {1, 3}) {
        append(numbers, digit, stream);
        CHECK(hipStreamAddCallback(stream, append_two, numbers, 0));
    }
    append(numbers, 4, stream);
    CHECK(hipStreamSynchronize(stream));
    expect_each(numbers, COUNT, [](int) { return 12324; });
    CHECK(hipHostFree(numbers));
}

void launch_and_destroy(hipGraph_t graph, hipStream_t stream, int times) {
    hipGraphExec_t executable;
    CHECK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    for (int time = 0; time < times; time++) CHECK(hipGraphLaunch(executable, stream));
    CHECK(hipStreamSynchronize(stream));
    CHECK(hipGraphExecDestroy(executable));
    CHECK(hipGraphDestroy(graph));
}

CASE(a_captured_graph_runs_only_when_launched) {
    Stream stream;
    DeviceArray<int> numbers(COUNT);
    hipGraph_t graph;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    append(numbers.data, 1, stream);
    append(numbers.data, 2, stream);
    CHECK(hipStreamEndCapture(stream, &graph));
    expect_all(numbers, 0);
    launch_and_destroy(graph, stream, 3);
    expect_all(numbers, 121212);
}

hipGraphNode_t add_append(hipGraph_t graph, hipGraphNode_t after, int* numbers, int digit) {
    void* arguments[] = {&numbers, &digit};
    hipKernelNodeParams kernel = {};
    kernel.func = reinterpret_cast<void*>(append_digit);
    kernel.gridDim = dim3(4);
    kernel.blockDim = dim3(256);
    kernel.kernelParams = arguments;
    hipGraphNode_t node;
    CHECK(hipGraphAddKernelNode(&node, graph, &after, 1, &kernel));
    return node;
}

CASE(a_built_graph_forks_and_joins) {
    Stream stream;
    DeviceArray<int> numbers(2 * COUNT);
    std::vector<int> host(2 * COUNT, 7);
    hipGraph_t graph;
    hipGraphNode_t upload, download;
    CHECK(hipGraphCreate(&graph, 0));
    CHECK(hipGraphAddMemcpyNode1D(&upload, graph, nullptr, 0, numbers.data, host.data(),
                                  numbers.bytes, hipMemcpyHostToDevice));
    hipGraphNode_t branches[] = {add_append(graph, upload, numbers.data, 1),
                                 add_append(graph, upload, numbers.data + COUNT, 2)};
    CHECK(hipGraphAddMemcpyNode1D(&download, graph, branches, 2, host.data(), numbers.data,
                                  numbers.bytes, hipMemcpyDeviceToHost));
    launch_and_destroy(graph, stream, 1);
    expect_each(host, [](int i) { return i < COUNT ? 71 : 72; });
}

CASE(several_host_threads_allocate_copy_and_launch) {
    auto work = [](int digit) {
        Stream stream;
        for (int round = 0; round < 10; round++) {
            DeviceArray<int> numbers(std::vector<int>(COUNT, round));
            append(numbers.data, digit, stream);
            CHECK(hipStreamSynchronize(stream));
            expect_all(numbers, round * 10 + digit);
        }
    };
    std::vector<std::future<void>> threads;
    for (int digit = 1; digit <= 6; digit++) {
        threads.push_back(std::async(std::launch::async, work, digit));
    }
    for (auto& thread : threads) thread.get();
}

// In each step, every work-item takes the value of its counterpart in the next work-group.
__global__ void rotate_groups(int* values, int steps) {
    auto grid = cooperative_groups::this_grid();
    for (int step = 0; step < steps; step++) {
        int next = values[(grid.thread_rank() + blockDim.x) % grid.size()];
        grid.sync();
        values[grid.thread_rank()] = next;
        grid.sync();
    }
}

CASE(a_cooperative_launch_synchronises_the_whole_grid) {
    EXPECT(device_attribute(hipDeviceAttributeCooperativeLaunch) == 1);
    int group = 128, steps = 3, groups_on_each_unit;
    CHECK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&groups_on_each_unit, rotate_groups, group,
                                                       0));
    int most = groups_on_each_unit * device_attribute(hipDeviceAttributeMultiprocessorCount);
    for (int groups : {1, 5, most}) {
        std::vector<int> start(groups * group);
        std::iota(start.begin(), start.end(), 0);
        DeviceArray<int> values(start);
        void* arguments[] = {&values.data, &steps};
        CHECK(hipLaunchCooperativeKernel(rotate_groups, groups, group, arguments, 0, nullptr));
        expect_each(values.read(), [&](int i) { return (i + steps * group) % start.size(); });
    }
}
