// Correct programs that look wrong. They use planted.hpp's harness, and have no bug to plant.
#include <hip/hip_runtime.h>

#include <hip/hip_cooperative_groups.h>
#include <thread>

#include "planted.hpp"

__global__ void float_atomics(const float *in, float *sum, double *wide, int *most)
{
    atomicAdd(sum, in[I]);
    atomicAdd(wide, 1.0);
    int seen = *most, assumed;
    do {
        assumed = seen;
        seen = atomicCAS(most, assumed, max(assumed, I));
    } while (seen != assumed);
}
CASE(swap_loops)
{
    float_atomics<<<8, 128>>>(Filled<float>(1024), Filled<float>(1), Filled<double>(1), Filled<int>(1));
}

__global__ void chain(volatile int *flags, int *sums)
{
    int group = gridDim.x - 1 - blockIdx.x;
    if (T == 0 && group)
        while (!flags[group - 1]) {}
    __threadfence();
    __syncthreads();
    sums[group * 128 + T] = 1 + (group ? sums[group * 128 - 1 - T] : 0);
    __threadfence();
    __syncthreads();
    if (T == 0)
        flags[group] = 1;
}
CASE(volatile_flags) { chain<<<40, 128>>>(Filled<int>(40, 0), Fresh<int>(40 * 128)); }

__global__ void release_and_acquire(int *flag, int *data)
{
    for (int turn = blockIdx.x; turn < 20; turn += 2) {
        while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_AGENT) != turn)
            __builtin_amdgcn_s_sleep(1);
        data[T] += turn;
        __hip_atomic_store(flag, turn + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_AGENT);
    }
}
CASE(ping_pong) { release_and_acquire<<<2, 64>>>(Filled<int>(1, 0), Filled<int>(64)); }

__global__ void meet_twice(unsigned *arrived, int *data)
{
    for (unsigned round = 1; round <= 4; round++) {
        int *from = data + round % 2 * 1024, *to = data + (1 - round % 2) * 1024;
        to[I] = from[(I + 128) % 1024] + 1;
        __syncthreads();
        if (T == 0) {
            __threadfence();
            atomicAdd(arrived, 1);
            while (atomicAdd(arrived, 0) < round * gridDim.x) {}
            __threadfence();
        }
        __syncthreads();
    }
}
CASE(own_grid_barrier) { meet_twice<<<8, 128>>>(Filled<unsigned>(1, 0), Filled<int>(2048)); }

__global__ void cooperate(int *data)
{
    data[I] = I;
    cooperative_groups::this_grid().sync();
    data[512 + I] = data[511 - I];
}
CASE(grid_sync)
{
    Fresh<int> data(1024);
    void *arguments[] = {&data.data};
    OK(hipLaunchCooperativeKernel((void *)cooperate, 4, 128, arguments, 0, nullptr));
    data.fetch();
}

__global__ void lock_in_lds(int *out)
{
    __shared__ int lock, count;
    if (T == 0)
        lock = count = 0;
    __syncthreads();
    if (T % 64 == 0) {
        while (atomicCAS(&lock, 0, 1)) {}
        __threadfence_block();
        count += T;
        __threadfence_block();
        atomicExch(&lock, 0);
    }
    __syncthreads();
    out[T] = count;
}
CASE(lds_lock) { lock_in_lds<<<1, 256>>>(Fresh<int>(256)); }

__global__ void mark_relaxed(int *last)
{
    if (T == 0)
        __hip_atomic_store(last, I, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
CASE(atomic_stores) { mark_relaxed<<<8, 64>>>(Filled<int>(1)); }

__global__ void peek_in_lds(int *out)
{
    __shared__ int best;
    if (T == 0)
        best = 0;
    __syncthreads();
    if (__hip_atomic_load(&best, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_WORKGROUP) < T)
        atomicMax(&best, T);
    __syncthreads();
    out[T] = best;
}
CASE(atomic_load_in_lds) { peek_in_lds<<<1, 256>>>(Fresh<int>(256)); }

struct Record {
    short key;
    double value;
    char flag;
};
__global__ void stage_records(Record *out)
{
    __shared__ Record staged[64];
    staged[T].key = staged[T].flag = T;
    staged[T].value = T;
    __syncthreads();
    out[T] = staged[63 - T];
}
CASE(padding)
{
    Fresh<Record> out(64);
    Record *pinned;
    OK(hipHostMalloc(&pinned, 64 * sizeof *pinned));
    stage_records<<<1, 64>>>(out);
    stage_records<<<1, 64>>>(pinned);
    out.fetch();
}

__global__ void use_heap(int *out)
{
    int *own = (int *)malloc(16);
    own[1] = T;
    out[T] = *(volatile int *)&own[1] + __syncthreads_count(T % 2);
    free(own);
    if (T == 1000 + out[T])
        printf("never %d\n", T);
}
CASE(device_heap) { use_heap<<<1, 128>>>(Fresh<int>(128)); }

__global__ void increment(int *data) { data[I] += 1; }

CASE(stream_ordered_memory)
{
    hipStream_t stream;
    OK(hipStreamCreate(&stream));
    for (int size : {256, 192, 64}) {
        int *data, host[256];
        OK(hipMallocAsync((void **)&data, size * sizeof *data, stream));
        OK(hipMemsetAsync(data, 0, size * sizeof *data, stream));
        increment<<<size / 64, 64, 0, stream>>>(data);
        OK(hipMemcpyAsync(host, data, size * sizeof *data, hipMemcpyDeviceToHost, stream));
        OK(hipFreeAsync(data, stream));
        OK(hipStreamSynchronize(stream));
    }
}

CASE(host_orders_streams)
{
    Filled<int> data(64);
    hipStream_t streams[2];
    hipEvent_t event;
    OK(hipEventCreate(&event));
    for (hipStream_t &stream : streams)
        OK(hipStreamCreate(&stream));
    for (int round = 0; round < 20; round++) {
        hipStream_t stream = streams[round % 2];
        increment<<<1, 64, 0, stream>>>(data);
        OK(hipEventRecord(event, stream));
        switch (round % 5) {
        case 0: while (hipEventQuery(event)) {} break;
        case 1: while (hipStreamQuery(stream)) {} break;
        case 2: OK(hipEventSynchronize(event)); break;
        case 3: std::thread([=] { OK(hipStreamSynchronize(stream)); }).join(); break;
        default: increment<<<1, 64>>>(data); // The null stream waits for both, and both for it.
        }
    }
}

CASE(pitched)
{
    int *data, host[3][64] = {};
    size_t pitch;
    OK(hipMallocPitch((void **)&data, &pitch, 200, 3));
    OK(hipMemcpy2D(data, pitch, host, sizeof *host, 200, 3, hipMemcpyHostToDevice));
    increment<<<1, 50>>>(data);
    OK(hipMemcpy2D(host, sizeof *host, data, pitch, 200, 3, hipMemcpyDeviceToHost));
}

CASE(part_copied_back)
{
    Fresh<int> data(4096);
    int host[64];
    OK(hipMemset(data + 64, 0, sizeof host));
    increment<<<1, 64>>>(data + 64);
    OK(hipMemcpy(host, data + 64, sizeof host, hipMemcpyDeviceToHost));
}
