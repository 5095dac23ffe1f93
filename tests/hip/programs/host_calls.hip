// Device functions that the host serves while a kernel runs: printf, assert and malloc.

#include <cassert>

#include "cases.hpp"

CASE(printf_formats) {
    for_each(1, [] __device__(int zero) {
        printf("device: %d %u %lld %#x %c %s %.3f %e %5s|%%\n", zero - 5, zero + 4000000000u,
               zero - (1ll << 40), zero + 255, zero + 'w', "text", zero + 1.5, zero + 1e100, "ab");
        printf("device: %s\n", "a string that is longer than the 56 bytes that one packet holds");
    });
}

CASE(printf_from_divergent_lanes_of_many_waves) {
    for_each(1000, [] __device__(int i) {
        if (i % 7 == 0) printf("item %d\n", i);
    });
}

CASE(a_true_assertion_does_nothing) {
    auto doubled = [] __device__(int i) {
        assert(scramble(i) != scramble(i + 1));
        return 2 * i;
    };
    expect_each(on_gpu<int>(300, doubled), [](int i) { return 2 * i; });
}

// One kernel allocates and fills blocks; another reads and frees them. A block that overlapped
// another would hold the wrong number.
void expect_separate_blocks(int count, int unit) {
    DeviceArray<int*> blocks(count);
    auto length = [=](int i) { return (1 + i % 5) * unit; };
    for_each(count, [=, blocks = blocks.data] __device__(int i) {
        blocks[i] = static_cast<int*>(malloc(length(i) * sizeof(int)));
        for (int j = 0; j < length(i); j++) blocks[i][j] = i;
    });
    auto matches = [=, blocks = blocks.data] __device__(int i) {
        int matches = 0;
        for (int j = 0; j < length(i); j++) matches += blocks[i][j] == i;
        free(blocks[i]);
        return matches;
    };
    expect_each(on_gpu<int>(count, matches), length);
}

CASE(malloc_of_small_blocks) { expect_separate_blocks(300, 4); }

CASE(malloc_of_large_blocks) { expect_separate_blocks(3, 5000); }
