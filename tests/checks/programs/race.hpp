KERNEL reverse(int *data)
{
    __shared__ int tile[256];
    tile[T] = data[T];
    if (!BUG)
        __syncthreads();
    data[T] = tile[255 - T]; // lds-race: no_barrier
}
CASE(no_barrier) { reverse<BUG><<<1, 256>>>(Filled<int>(256)); }

// Every value is the same, so that the answer is right all the same.
KERNEL sum_tiles(const float *in, float *out, int tiles)
{
    __shared__ float tile[128];
    float sum = 0;
    for (int each = 0; each < tiles; each++) {
        tile[T] = in[each * 128 + T]; // lds-race: reused_tile
        __syncthreads();
        sum += tile[127 - T];
        if (!BUG)
            __syncthreads();
    }
    out[T] = sum;
}
CASE(reused_tile) { sum_tiles<BUG><<<1, 128>>>(Filled<float>(512, 0), Fresh<float>(128), 4); }

// The last steps need no barrier while they are within one wave.
KERNEL reduce(int *data)
{
    __shared__ int sums[256];
    volatile int *part = sums;
    part[T] = data[T];
    __syncthreads();
    for (int half = 128; half; half /= 2) {
        if (T < half)
            part[T] = part[T] + part[T + half]; // lds-race: lock_step_too_early
        if (half > (BUG ? 128 : 64))
            __syncthreads();
    }
    if (T == 0)
        data[0] = part[0];
}
CASE(lock_step_too_early) { reduce<BUG><<<1, 256>>>(Filled<int>(256)); }

KERNEL histogram(const int *values, int *out)
{
    __shared__ int bins[16];
    if (T < 16)
        bins[T] = 0; // lds-race: cleared_late
    if (!BUG)
        __syncthreads();
    atomicAdd(&bins[values[T] % 16], 1);
    __syncthreads();
    if (T < 16)
        out[T] = bins[T];
}
CASE(cleared_late) { histogram<BUG><<<1, 128>>>(Filled<int>(128), Fresh<int>(16)); }

KERNEL choose(int *out)
{
    __shared__ int chosen;
    chosen = BUG ? T : out[128]; // lds-race: two_writers
    __syncthreads();
    out[T] = chosen;
}
CASE(two_writers) { choose<BUG><<<1, 128>>>(Filled<int>(129)); }

KERNEL interleave(int *out)
{
    __shared__ char letters[128];
    letters[T % 64 * 2 + (BUG ? 0 : T / 64)] = T; // lds-race: neighbouring_bytes
    __syncthreads();
    out[T] = letters[T / 2 * 2];
}
CASE(neighbouring_bytes) { interleave<BUG><<<1, 128>>>(Fresh<int>(128)); }

KERNEL hand_over_in_lds(int *out)
{
    __shared__ int value, ready;
    if (T == 0)
        value = ready = 0;
    __syncthreads();
    if (T == 64) {
        value = out[1];
        __hip_atomic_store(&ready, 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_WORKGROUP);
        if (BUG)
            *(volatile int *)&value = 7;
    }
    if (T == 0) {
        while (!__hip_atomic_load(&ready, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_WORKGROUP)) {}
        out[0] = value; // lds-race: written_after_flag
    }
}
CASE(written_after_flag) { hand_over_in_lds<BUG><<<1, 128>>>(Filled<int>(2)); }

KERNEL total(const float *in, float *sum)
{
    if (T == 0 && BUG)
        *sum += in[I]; // global-race: plain_sum
    if (T == 0 && !BUG)
        atomicAdd(sum, in[I]);
}
CASE(plain_sum) { total<BUG><<<8, 64>>>(Filled<float>(512), Filled<float>(1)); }

KERNEL smooth(const int *in, int *out)
{
    out[I] = in[I + 1] + in[I]; // global-race: in_place_stencil
}
CASE(in_place_stencil)
{
    Filled<int> in(257), out(257);
    smooth<BUG><<<4, 64>>>(in, BUG ? in : out);
}

KERNEL overlap(int *out, int step)
{
    out[blockIdx.x * step + T] = I; // global-race: overlapping_tiles
}
CASE(overlapping_tiles) { overlap<BUG><<<2, 64>>>(Fresh<int>(128), 64 - BUG); }

KERNEL exchange(int *staged, int *out)
{
    staged[I] = I;
    __syncthreads();
    out[I] = staged[I ^ (BUG ? 128 : 64)]; // global-race: barrier_is_local
}
CASE(barrier_is_local) { exchange<BUG><<<2, 128>>>(Filled<int>(256), Fresh<int>(256)); }

KERNEL through_memory(int *staged, int *out)
{
    staged[T] = T;
    if (!BUG)
        __syncthreads();
    out[T] = staged[T ^ 64]; // global-race: waves_in_memory
}
CASE(waves_in_memory) { through_memory<BUG><<<1, 128>>>(Filled<int>(128), Fresh<int>(128)); }

KERNEL produce_and_consume(int *data, int *flag, int *out)
{
    if (blockIdx.x == 1) {
        data[0] = 42;
        if (!BUG)
            __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[0] = data[0]; // global-race: no_fence
    }
}
CASE(no_fence) { produce_and_consume<BUG><<<2, 1>>>(Filled<int>(1), Filled<int>(1, 0), Fresh<int>(1)); }

KERNEL last_group_sums(int *parts, unsigned *done, int *out)
{
    __shared__ bool is_last;
    parts[I] = I;
    if (!BUG)
        __threadfence();
    __syncthreads();
    if (T == 0)
        is_last = atomicAdd(done, 1) == gridDim.x - 1;
    __syncthreads();
    for (int each = 0; is_last && each < gridDim.x; each++)
        out[T] += parts[each * 128 + T]; // global-race: ticket_without_fence
}
CASE(ticket_without_fence)
{
    last_group_sums<BUG><<<16, 128>>>(Fresh<int>(2048), Filled<unsigned>(1, 0), Filled<int>(128));
}

KERNEL count_under_lock(int *locks, int *count)
{
    int *lock = locks + (BUG ? blockIdx.x % 2 : 0);
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    *count += 1; // global-race: wrong_lock
    __threadfence();
    __hip_atomic_store(lock, 0, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}
CASE(wrong_lock) { count_under_lock<BUG><<<20, 1>>>(Filled<int>(2, 0), Filled<int>(1)); }

KERNEL count_and_report(int *count, int *out, bool counts, bool reports)
{
    if (counts)
        atomicAdd(count, 1);
    if (reports && I == 0)
        *out = *count; // global-race: read_while_counting
}
CASE(read_while_counting)
{
    Filled<int> count(1), out(1);
    count_and_report<BUG><<<4, 64>>>(count, out, true, BUG);
    count_and_report<BUG><<<1, 64>>>(count, out, false, true);
}

struct Stream {
    hipStream_t stream;
    Stream() { OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking)); }
    ~Stream() { OK(hipStreamDestroy(stream)); }
    operator hipStream_t() const { return stream; }
};

template <int> __global__ void produce(int *data) { data[T] = T; }

KERNEL consume(const int *data, int *out)
{
    out[T] = data[T]; // stream-race: no_event
}
CASE(no_event)
{
    Filled<int> data(64), out(64);
    Stream first, second;
    hipEvent_t produced;
    OK(hipEventCreate(&produced));
    produce<BUG><<<1, 64, 0, first>>>(data);
    if (!BUG) {
        OK(hipEventRecord(produced, first));
        OK(hipStreamWaitEvent(second, produced, 0));
    }
    consume<BUG><<<1, 64, 0, second>>>(data, out);
    OK(hipDeviceSynchronize());
}

KERNEL overwrite(int *data)
{
    data[T] = -T; // stream-race: sleep_is_no_wait
}
CASE(sleep_is_no_wait)
{
    Filled<int> data(64);
    Stream first, second;
    produce<2 + BUG><<<1, 64, 0, first>>>(data);
    BUG ? void(system("sleep 0.3")) : void(hipStreamSynchronize(first));
    overwrite<BUG><<<1, 64, 0, second>>>(data);
    OK(hipDeviceSynchronize());
}

KERNEL double_all(int *data)
{
    data[I] *= 2; // stream-race: copy_in_other_stream
}
CASE(copy_in_other_stream)
{
    const int count = 1 << 16;
    Filled<int> data(count);
    Stream first, second;
    int *host;
    OK(hipHostMalloc(&host, count * sizeof *host));
    double_all<BUG><<<count / 256, 256, 0, first>>>(data);
    OK(hipMemcpyAsync(host, data, count * sizeof *host, hipMemcpyDeviceToHost, BUG ? second : first));
    OK(hipDeviceSynchronize());
    OK(hipHostFree(host));
}

KERNEL barrier_in_branch(int *data)
{
    __shared__ int tile[128];
    tile[T] = data[T];
    if (T < (BUG ? 64 : data[128]))
        __syncthreads(); // divergent-barrier: some_waves_wait
    data[T] = tile[T ^ 1];
}
CASE(some_waves_wait) { barrier_in_branch<BUG><<<1, 128>>>(Filled<int>(129)); }

KERNEL barrier_in_loop(int *data, int n)
{
    for (int index = T; index < (BUG ? n : 256); index += 128) {
        data[index] += 1;
        __syncthreads(); // divergent-barrier: uneven_loop
    }
}
CASE(uneven_loop) { barrier_in_loop<BUG><<<1, 128>>>(Filled<int>(256), 192); }

KERNEL leave_early(int *data, int n)
{
    if (BUG && T >= n)
        return;
    int value = T < n ? data[n - 1 - T] : 0;
    __syncthreads(); // divergent-barrier: early_return
    if (T < n)
        data[T] = value;
}
CASE(early_return) { leave_early<BUG><<<1, 256>>>(Filled<int>(100), 100); }
