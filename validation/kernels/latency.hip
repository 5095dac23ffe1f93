// One thread's dependent loads.

#include "common.hpp"

// Follows pointers, and leaves the last in `cursor`. `zero` keeps the loads in the vector unit.
KERNEL chase_pointers(long** cursor, int loads, int zero) {
    long* pointer = cursor[threadIdx.x * zero];
#pragma unroll 1
    for (int done = 0; done < loads; done += 32) {
#pragma unroll
        for (int load = 0; load < 32; load++) pointer = *reinterpret_cast<long**>(pointer);
    }
    *cursor = pointer;
}

KERNEL chase_indices(const unsigned* __restrict__ next, unsigned* __restrict__ cursor, int loads) {
    unsigned index = *cursor;
#pragma unroll 1
    for (int done = 0; done < loads; done++) index = next[index];
    *cursor = index;
}

// Reads a word of every 128 bytes, which brings a buffer into the memory-side cache.
KERNEL touch(const int* words, int* sink) { keep(words[size_t(thread_index()) * 32], sink); }

#if defined(__gfx942__)
#define PAST_L1 " sc1"
#define PAST_L2 " sc0 sc1"
#else
#define PAST_L1 " glc"
#define PAST_L2 " glc slc"
#endif

#define WAIT "s_waitcnt vmcnt(0) lgkmcnt(0)\n"

// Follows indices with a clock reading on each side of every load, and adds up the differences.
#define TIMED_CHASE(name, load, holder, address)                                       \
    KERNEL name(const unsigned* next, unsigned long* cycles, int warm_up, int loads) { \
        unsigned index = 0;                                                            \
        unsigned long total = 0, before, after;                                        \
        for (int done = -warm_up; done < loads; done++) {                              \
            asm volatile(WAIT "s_memtime %0\n" load "s_memtime %1\n" WAIT              \
                         : "=&s"(before), "=&s"(after), "=&" holder(index)             \
                         : holder(address));                                           \
            if (done >= 0) total += after - before;                                    \
        }                                                                              \
        *cycles = total;                                                               \
    }

#define FLAT_LOAD(bits) "flat_load_dword %2, %3" bits "\ns_waitcnt vmcnt(0)\n"

TIMED_CHASE(timed_l1, "flat_load_dword %2, %3\n" WAIT, "v", next + index)
TIMED_CHASE(timed_l2, FLAT_LOAD(PAST_L1), "v", next + index)
TIMED_CHASE(timed_memory, FLAT_LOAD(PAST_L2), "v", next + index)
TIMED_CHASE(timed_scalar, "s_load_dword %2, %3, 0\n" WAIT, "s",
            next + __builtin_amdgcn_readfirstlane(index))
TIMED_CHASE(timed_lds, "ds_read_b32 %2, %3\n" WAIT, "v", index % 256 * 4)
