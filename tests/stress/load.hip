// Loads far beyond those of the other tests.

#include <unistd.h>

#include <cstring>

#include "../hip/programs/cases.hpp"

using Count = unsigned long long;
constexpr size_t MIB = 1 << 20, GIB = 1 << 30;

// Says where it is, and waits for a line on standard input.
void pause_at_milestone() {
    std::printf("ready %d\n", getpid());
    std::getchar();
}

__global__ void add(Count* total, Count amount) { atomicAdd(total, amount); }

CASE(a_million_launches) {
    DeviceArray<Count> total(1);
    for (Count launch = 1; launch <= 1000000; launch++) {
        add<<<1, 1>>>(total.data, launch);
        if (launch % 1000 == 0) CHECK(hipDeviceSynchronize());
        if (launch % 200000 == 0) pause_at_milestone();
    }
    EXPECT(total.read()[0] == 1000000ull * 1000001 / 2);
}

// In each round, every stream takes up what its neighbour made in the round before.
CASE(sixty_four_streams) {
    const int STREAMS = 64, ROUNDS = 40, SIZE = 1024;
    std::vector<hipStream_t> streams(STREAMS);
    std::vector<hipEvent_t> done(ROUNDS * STREAMS);
    for (auto& stream : streams) CHECK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    for (auto& event : done) CHECK(hipEventCreateWithFlags(&event, hipEventDisableTiming));
    auto expected = random_bits<uint32_t>((ROUNDS + 1) * STREAMS * SIZE);
    DeviceArray<uint32_t> values(expected);
    for (int step = 0; step < ROUNDS * STREAMS; step++) {
        int own = step % STREAMS, source = step - own + (own + 1) % STREAMS;
        if (step >= STREAMS) CHECK(hipStreamWaitEvent(streams[own], done[source - STREAMS], 0));
        size_t from = source * SIZE, to = (step + STREAMS) * SIZE;
        auto mix = [=, data = values.data] __device__(int i) {
            data[to + i] = scramble(data[from + i]);
        };
        for_each(SIZE, mix, streams[own]);
        CHECK(hipEventRecord(done[step], streams[own]));
        for (int i = 0; i < SIZE; i++) expected[to + i] = scramble(expected[from + i]);
    }
    CHECK(hipDeviceSynchronize());
    expect_equal(values.read(), expected);
    for (auto event : done) CHECK(hipEventDestroy(event));
    for (auto stream : streams) CHECK(hipStreamDestroy(stream));
}

__global__ void add_up_some_indices(Count* total) {
    Count index = Count(blockIdx.x) * blockDim.x + threadIdx.x;
    if (index % 1024 == 1023) atomicAdd(total, index);
}

CASE(a_grid_of_2_to_the_31) {
    const Count GROUPS = 1 << 21;
    DeviceArray<Count> total(1);
    add_up_some_indices<<<GROUPS, 1024>>>(total.data);
    EXPECT(total.read()[0] == 1024 * (GROUPS * (GROUPS - 1) / 2) + 1023 * GROUPS);
}

__global__ void replace_with_indices(Count* values, size_t count, Count before, Count* wrong) {
    for (size_t i = global_index(); i < count; i += gridDim.x * blockDim.x) {
        if (values[i] != before) atomicAdd(wrong, 1);
        values[i] = i;
    }
}

CASE(five_gib_in_one_allocation) {
    const size_t COUNT = 5 * GIB / sizeof(Count), PIECE = 1 << 20;
    Count* values;
    DeviceArray<Count> wrong(1);
    CHECK(hipMalloc(&values, 5 * GIB));
    CHECK(hipMemset(values, 0x11, 5 * GIB));
    replace_with_indices<<<4096, 256>>>(values, COUNT, 0x1111111111111111, wrong.data);
    EXPECT(wrong.read()[0] == 0);
    std::vector<Count> piece(PIECE);
    for (size_t first : {size_t(0), 4 * GIB / sizeof(Count) - PIECE / 2, COUNT - PIECE}) {
        CHECK(hipMemcpy(piece.data(), values + first, PIECE * sizeof(Count), hipMemcpyDefault));
        expect_each(piece, [=](size_t i) { return first + i; });
    }
    CHECK(hipFree(values));
}

template <typename Allocate, typename Free>
void exhaust_twice(size_t step, Allocate allocate, Free release) {
    size_t counts[2];
    for (size_t& count : counts) {
        std::vector<void*> blocks;
        hipError_t status;
        for (void* block; (status = allocate(&block, step)) == hipSuccess;) blocks.push_back(block);
        EXPECT_STATUS(status, hipErrorOutOfMemory);
        (void)hipGetLastError();
        for (void* block : blocks) CHECK(release(block));
        count = blocks.size();
        expect_same_as_host(1000, [](int i) { return scramble(i); });
    }
    EXPECT(counts[0] > 0 && counts[1] + 1 >= counts[0]);
}

CASE(device_memory_runs_out) {
    exhaust_twice(256 * MIB, [](void** at, size_t size) { return hipMalloc(at, size); }, hipFree);
}

CASE(pinned_memory_runs_out) {
    auto allocate = [](void** at, size_t size) { return hipHostMalloc(at, size); };
    exhaust_twice(GIB, allocate, hipHostFree);
}

// A second or so of allocations, copies and kernels.
CASE(mixed_work) {
    for (int round = 0; round < 150; round++) {
        expect_same_as_host(5000, [=](int i) { return scramble(i + round); });
    }
}
