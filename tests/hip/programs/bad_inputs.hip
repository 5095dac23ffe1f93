// Ways for a program to go wrong on the GPU. Every case here should end the process.
// The bad step is taken by work-item 70 of work-group 2, which is lane 6 of its second wave.

#include <cassert>

#include "cases.hpp"

__device__ bool is_culprit() { return blockIdx.x == 2 && threadIdx.x == 70; }

__global__ void store_through(int* good, int* bad) { *(is_culprit() ? bad : good) = 1; }

__global__ void load_through(int* good, int* bad) { good[1] = *(is_culprit() ? bad : good); }

__global__ void add_through(int* good, int* bad) { atomicAdd(is_culprit() ? bad : good, 1); }

__global__ void run_illegal_word() {
    if (is_culprit()) asm volatile(".long 0xffffffff");
}

__global__ void run_trap() {
    if (is_culprit()) __builtin_trap();
}

__global__ void run_assertion() { assert(!is_culprit()); }

__global__ void call_through(void (*function)()) {
    if (is_culprit()) function();
}

constexpr size_t BLOCK_SIZE = 4 << 20;

// Blocks this large are allocations of the driver's own, and not parts of one of the runtime's.
char* allocate_block() {
    char* block;
    CHECK(hipMalloc(&block, BLOCK_SIZE));
    return block;
}

void access(void (*kernel)(int*, int*), void* good, void* bad) {
    std::printf("good %tx\nbad %tx\n", intptr_t(good), intptr_t(bad));
    kernel<<<4, 128>>>(static_cast<int*>(good), static_cast<int*>(bad));
}

// The runtime leaves a guard page after each allocation.
CASE(store_past_the_end) {
    char* block = allocate_block();
    access(store_through, block, block + BLOCK_SIZE + 16);
}

CASE(load_from_null) { access(load_through, allocate_block(), nullptr); }

CASE(atomic_on_freed_memory) {
    char *good = allocate_block(), *freed = allocate_block();
    access(add_through, good, freed);
    CHECK(hipFree(freed));
    access(add_through, good, freed);
}

CASE(store_to_unregistered_host_memory) {
    static int host;
    access(store_through, allocate_block(), &host);
}

CASE(call_to_nowhere) { call_through<<<4, 128>>>(reinterpret_cast<void (*)()>(0x123400)); }

CASE(illegal_instruction) { run_illegal_word<<<4, 128>>>(); }

CASE(trap) { run_trap<<<4, 128>>>(); }

CASE(false_assertion) { run_assertion<<<4, 128>>>(); }
