// How compiled kernels execute: ids, divergence, LDS, cross-lane operations, atomics, scratch
// and calls.

#include <numeric>

#include "cases.hpp"

constexpr int COUNT = 1024, GROUP = 256;

__global__ void record_ids(uint32_t* ids) {
    int group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
    int item = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    ids[group * blockDim.x * blockDim.y * blockDim.z + item] =
        blockIdx.z << 20 | blockIdx.y << 16 | blockIdx.x << 12 | threadIdx.z << 8 |
        threadIdx.y << 4 | threadIdx.x;
}

CASE(ids_in_three_dimensions_with_a_partial_wave) {
    DeviceArray<uint32_t> ids(2 * 3 * 4 * 105);
    record_ids<<<dim3(2, 3, 4), dim3(7, 5, 3)>>>(ids.data);
    expect_each(ids.read(), [](int i) {
        int group = i / 105, item = i % 105;
        return group / 6 << 20 | group / 2 % 3 << 16 | group % 2 << 12 | item / 35 << 8 |
               item / 7 % 5 << 4 | item % 7;
    });
}

CASE(arguments_of_every_size) {
    struct {
        char letter = 'q';
        short small = -300;
        double real = 0.125;
        uint32_t table[500];
    } large;
    for (int i = 0; i < 500; i++) large.table[i] = scramble(i);
    expect_same_as_host(500, [=](int i) {
        return large.table[i] + large.letter * large.small + large.real;
    });
}

CASE(loops_of_divergent_length) {
    expect_same_as_host(COUNT, [](int i) {
        int steps = 0;
        for (uint64_t n = i + 1; n != 1; steps++) n = n % 2 ? 3 * n + 1 : n / 2;
        return steps;
    });
}

CASE(divergent_switches_breaks_and_returns) {
    expect_same_as_host(COUNT, [](int i) {
        uint32_t x = scramble(i);
        for (int outer = 0; outer < i % 9; outer++) {
            for (int inner = 0; inner < 6; inner++) {
                switch ((x = scramble(x)) % 11) {
                    case 0: continue;
                    case 1: x += outer; [[fallthrough]];
                    case 2: x ^= inner; break;
                    case 3: if (x & 64) return x / 3; break;
                    case 4: inner++; break;
                }
                if (x % 5 == 0) break;
            }
        }
        return x;
    });
}

template <typename T>
__global__ void reverse_groups(T* values) {
    extern __shared__ uint4 dynamic_lds[];
    __shared__ T static_lds[GROUP];
    T* reversed = reinterpret_cast<T*>(dynamic_lds);
    static_lds[threadIdx.x] = values[global_index()];
    __syncthreads();
    reversed[threadIdx.x ^ 65] = static_lds[GROUP - 1 - threadIdx.x];
    __syncthreads();
    values[global_index()] = reversed[threadIdx.x ^ 65];
}

template <typename T>
void expect_reversal() {
    auto bytes = random_bits<uint8_t>(COUNT * sizeof(T));
    DeviceArray<uint8_t> values(bytes);
    reverse_groups<<<COUNT / GROUP, GROUP, GROUP * sizeof(T)>>>(reinterpret_cast<T*>(values.data));
    expect_each(values.read(), [&](size_t i) {
        return bytes[(i / sizeof(T) ^ (GROUP - 1)) * sizeof(T) + i % sizeof(T)];
    });
}

CASE(static_and_dynamic_lds_with_every_access_width) {
    expect_reversal<uint8_t>();
    expect_reversal<int16_t>();
    expect_reversal<uint32_t>();
    expect_reversal<uint64_t>();
    expect_reversal<uint3>();
    expect_reversal<uint4>();
}

__global__ __launch_bounds__(1024) void scan_in_full_lds(uint32_t* values) {
    __shared__ uint32_t lds[16384];
    uint32_t* sums = lds + 15 * 1024;
    int i = threadIdx.x;
    for (int j = i; j < 16384; j += 1024) lds[j] = values[global_index()];
    for (int distance = 1; distance < 1024; distance *= 2) {
        __syncthreads();
        uint32_t earlier = i >= distance ? sums[i - distance] : 0;
        __syncthreads();
        sums[i] += earlier;
    }
    values[global_index()] = sums[i];
}

CASE(barriers_in_the_largest_group_with_all_the_lds) {
    auto sums = random_bits<uint32_t>(3 * 1024);
    DeviceArray<uint32_t> values(sums);
    scan_in_full_lds<<<3, 1024>>>(values.data);
    for (auto group = sums.begin(); group != sums.end(); group += 1024) {
        std::partial_sum(group, group + 1024, group);
    }
    expect_equal(values.read(), sums);
}

CASE(barriers_that_count_and_vote) {
    auto vote = [] __device__(int i) {
        return 100 * __syncthreads_count(i % 4 == 0) + 10 * __syncthreads_or(i == 300) +
               __syncthreads_and(i != 700);
    };
    expect_each(on_gpu<int>(COUNT, vote), [](int i) {
        return 6400 + 10 * (i / GROUP == 1) + (i / GROUP != 2);
    });
}

// Requires that each work-item i gets the value of the work-item source(i).
template <typename Shuffle, typename Source>
void expect_shuffle(Shuffle shuffle, Source source) {
    auto shuffled = [=] __device__(int i) { return shuffle(scramble(i) + 0.5, i); };
    expect_each(on_gpu<double>(COUNT, shuffled), [=](int i) { return scramble(source(i)) + 0.5; });
}

CASE(shuffles) {
    expect_shuffle([] __device__(double x, int i) { return __shfl(x, scramble(i) % WAVE); },
                   [](int i) { return i / WAVE * WAVE + scramble(i) % WAVE; });
    expect_shuffle([] __device__(double x, int) { return __shfl_up(x, 3); },
                   [](int i) { return i % WAVE >= 3 ? i - 3 : i; });
    expect_shuffle([] __device__(double x, int) { return __shfl_down(x, 5, 16); },
                   [](int i) { return i % 16 < 11 ? i + 5 : i; });
    expect_shuffle([] __device__(double x, int) { return __shfl_xor(x, 33); },
                   [](int i) { return i ^ 33; });
}

CASE(ballots_see_only_active_lanes) {
    auto ballot = [] __device__(int i) { return i % 3 ? __ballot(scramble(i) & 1) : 0; };
    expect_each(on_gpu<uint64_t>(COUNT, ballot), [](int i) {
        uint64_t mask = 0;
        for (int lane = 0, j = i / WAVE * WAVE; lane < WAVE; lane++, j++) {
            if (i % 3 && j % 3 && scramble(j) & 1) mask |= 1ull << lane;
        }
        return mask;
    });
    auto votes = [] __device__(int i) { return 10 * __any(i == 70) + __all(i != 200); };
    expect_each(on_gpu<int>(COUNT, votes), [](int i) {
        return 10 * (i / WAVE == 1) + (i / WAVE != 3);
    });
}

// The wave-wide prefix sum that libraries build from DPP row shifts and broadcasts.
CASE(dpp_prefix_sum) {
    auto scan = [] __device__(int i) {
        uint32_t x = scramble(i);
        x += __builtin_amdgcn_update_dpp(0u, x, 0x111, 0xf, 0xf, false);
        x += __builtin_amdgcn_update_dpp(0u, x, 0x112, 0xf, 0xf, false);
        x += __builtin_amdgcn_update_dpp(0u, x, 0x114, 0xf, 0xf, false);
        x += __builtin_amdgcn_update_dpp(0u, x, 0x118, 0xf, 0xf, false);
        x += __builtin_amdgcn_update_dpp(0u, x, 0x142, 0xa, 0xf, false);
        return x + __builtin_amdgcn_update_dpp(0u, x, 0x143, 0xc, 0xf, false);
    };
    expect_each(on_gpu<uint32_t>(COUNT, scan), [](int i) {
        uint32_t sum = 0;
        for (int j = i / WAVE * WAVE; j <= i; j++) sum += scramble(j);
        return sum;
    });
}

// Has work-groups update eight cells in their LDS, and then eight in global memory with those.
template <typename T, typename Atomic, typename Combine>
void expect_atomic(T identity, Atomic atomic, Combine combine) {
    const int count = 64 * GROUP;
    auto operand = [](int i) { return T(int(scramble(i) % 2001) - 1000); };
    std::vector<T> expected(8, identity);
    DeviceArray<T> cells(expected);
    for_each(count, [=, cells = cells.data] __device__(int i) {
        __shared__ T lds[8];
        if (threadIdx.x < 8) lds[i % 8] = identity;
        __syncthreads();
        atomic(&lds[i % 8], operand(i));
        __syncthreads();
        if (threadIdx.x < 8) atomic(&cells[i % 8], lds[i % 8]);
    });
    for (int i = 0; i < count; i++) expected[i % 8] = combine(expected[i % 8], operand(i));
    expect_equal(cells.read(), expected);
}

CASE(atomics_on_lds_and_global_memory) {
    auto add = [] __device__(auto* cell, auto x) { atomicAdd(cell, x); };
    expect_atomic(0, add, std::plus());
    expect_atomic(0ull, add, std::plus());
    expect_atomic(0.0f, add, std::plus());
    expect_atomic(0.0, add, std::plus());
    expect_atomic(0ull, [] __device__(auto* cell, auto x) { atomicXor(cell, x); }, std::bit_xor());
    expect_atomic(INT_MAX, [] __device__(int* cell, int x) { atomicMin(cell, x); },
                  [](int a, int b) { return std::min(a, b); });
    expect_atomic(0u, [] __device__(unsigned* cell, unsigned x) { atomicMax(cell, x); },
                  [](unsigned a, unsigned b) { return std::max(a, b); });
}

CASE(atomics_return_each_old_value_once) {
    DeviceArray<int> counter(1);
    auto take = [data = counter.data] __device__(int) { return atomicAdd(data, 1); };
    auto tickets = on_gpu<int>(200000, take);
    std::sort(tickets.begin(), tickets.end());
    expect_each(tickets, [](int i) { return i; });
}

// Each work-group waits for the one after it, so they must all be resident and take turns.
CASE(work_groups_spin_on_one_another) {
    const int groups = 48;
    DeviceArray<int> turn(std::vector<int>{groups - 1}), order(1);
    for_each(groups * GROUP, [turn = turn.data, order = order.data] __device__(int) {
        if (threadIdx.x != 0) return;
        while (atomicCAS(turn, blockIdx.x, -1) != blockIdx.x) {
        }
        __threadfence();
        *order = scramble(*order + blockIdx.x);
        __threadfence();
        atomicExch(turn, blockIdx.x - 1);
    });
    uint32_t expected = 0;
    for (int group = groups - 1; group >= 0; group--) expected = scramble(expected + group);
    EXPECT(order.read()[0] == int(expected));
}

template <typename T, int SIZE>
void expect_private_array() {
    expect_same_as_host(COUNT, [](int i) {
        T array[SIZE];
        for (int j = 0; j < SIZE; j++) array[j] = scramble(i + j);
        uint32_t x = i;
        for (int step = 0; step < 50; step++) x = scramble(x + (array[x % SIZE] ^= step));
        return x;
    });
}

CASE(private_arrays_in_registers_and_in_scratch) {
    expect_private_array<uint32_t, 8>();
    expect_private_array<int8_t, 301>();
    expect_private_array<uint64_t, 1000>();
}

__device__ __noinline__ void increment(int* anywhere) { ++*anywhere; }

CASE(flat_pointers_reach_scratch_lds_and_global_memory_at_once) {
    DeviceArray<int> global(COUNT);
    auto digits = [global = global.data] __device__(int i) {
        __shared__ int lds[GROUP];
        int own = lds[threadIdx.x] = 0;
        increment(i % 3 == 0 ? &own : i % 3 == 1 ? &lds[threadIdx.x] : &global[i]);
        return own + 10 * lds[threadIdx.x] + 100 * global[i];
    };
    expect_each(on_gpu<int>(COUNT, digits), [](int i) {
        return i % 3 == 0 ? 1 : i % 3 == 1 ? 10 : 100;
    });
}

template <uint32_t DIVISOR>
__host__ __device__ __noinline__ uint32_t divide(uint32_t x) { return x / DIVISOR; }

CASE(divergent_function_pointers) {
    expect_same_as_host(COUNT, [](int i) {
        uint32_t (*volatile functions[])(uint32_t) = {divide<3>, divide<7>, divide<1000>};
        return functions[scramble(i) % 3](scramble(i));
    });
}

struct Shape {
    int size;
    __host__ __device__ explicit Shape(int size) : size(size) {}
    __host__ __device__ virtual int area() const { return size * size; }
};

struct Triangle : Shape {
    __host__ __device__ explicit Triangle(int size) : Shape(size) {}
    __host__ __device__ int area() const override { return size * size / 2; }
};

CASE(divergent_virtual_calls) {
    expect_same_as_host(COUNT, [](int i) {
        Shape square(i);
        Triangle triangle(i);
        const Shape* volatile shape = scramble(i) & 1 ? &square : &triangle;
        return shape->area();
    });
}

__host__ __device__ __noinline__ uint32_t tree(uint32_t x, int depth) {
    return depth <= 0 ? x : scramble(tree(x + 1, depth - 1) ^ tree(x * 3, depth - 2));
}

CASE(recursion_of_divergent_depth) {
    expect_same_as_host(COUNT, [](int i) { return tree(i, i % 11); });
}
