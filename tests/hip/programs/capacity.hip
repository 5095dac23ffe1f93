// The limits of device memory.

#include "cases.hpp"

size_t free_memory() {
    size_t free, total;
    CHECK(hipMemGetInfo(&free, &total));
    return free;
}

size_t capacity() {
    hipDeviceProp_t properties;
    CHECK(hipGetDeviceProperties(&properties, 0));
    return properties.totalGlobalMem;
}

void expect_out_of_memory(size_t size) {
    void* memory;
    EXPECT_STATUS(hipMalloc(&memory, size), hipErrorOutOfMemory);
    EXPECT_STATUS(hipGetLastError(), hipErrorOutOfMemory);
}

CASE(one_allocation_beyond_the_capacity_fails) {
    std::printf("capacity %zu\n", capacity());
    expect_out_of_memory(capacity() + 1);
    expect_same_as_host(100, [](int i) { return scramble(i); });
}

CASE(allocations_add_up_and_freeing_makes_room) {
    size_t size = capacity() / 8 * 5, free_before = free_memory();
    for (int round = 0; round < 2; round++) {
        void* memory;
        CHECK(hipMalloc(&memory, size));
        EXPECT(free_memory() <= free_before - size);
        expect_out_of_memory(size);
        CHECK(hipFree(memory));
    }
}

// Waits for standard input to end before it frees the memory, so that its cost can be looked at.
CASE(most_of_the_memory_is_touched_in_a_few_places) {
    const int places = 256;
    size_t size = capacity() / 16 * 15, stride = size / places / sizeof(int);
    int* memory;
    CHECK(hipMalloc(&memory, size));
    for_each(places, [=] __device__(int i) { memory[i * stride] = i; });
    auto load = [=] __device__(int i) { return memory[i * stride]; };
    expect_each(on_gpu<int>(places, load), [](int i) { return i; });
    int last;
    CHECK(hipMemcpy(&last, memory + (places - 1) * stride, sizeof last, hipMemcpyDeviceToHost));
    EXPECT(last == places - 1);
    std::printf("holding %zu\n", size);
    std::getchar();
    CHECK(hipFree(memory));
}
