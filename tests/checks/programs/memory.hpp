KERNEL fill_up_to(float *out, int n)
{
    if (BUG ? I <= n : I < n)
        out[I] = 1; // out-of-bounds: off_by_one
}
CASE(off_by_one) { fill_up_to<BUG><<<4, 256>>>(Fresh<float>(1000), 1000); }

KERNEL add_next(const int *in, int *out, int n)
{
    if (I + !BUG < n)
        out[I] = in[I + 1]; // out-of-bounds: past_whole_pages
}
CASE(past_whole_pages) { add_next<BUG><<<8, 256>>>(Filled<int>(2048), Fresh<int>(2048), 2048); }

KERNEL terminate(char *text, int length)
{
    text[length - !BUG] = 0; // out-of-bounds: one_byte
}
CASE(one_byte) { terminate<BUG><<<1, 1>>>(Fresh<char>(13), 13); }

KERNEL add_previous(const int *in, int *out)
{
    if (BUG || T > 0)
        out[T] = in[T - 1]; // out-of-bounds: underrun
}
CASE(underrun) { add_previous<BUG><<<1, 64>>>(Filled<int>(64), Fresh<int>(64)); }

KERNEL copy_by_fours(const float4 *in, float4 *out, int n)
{
    if (T < (BUG ? n + 3 : n) / 4)
        out[T] = in[T]; // out-of-bounds: wide_tail
}
CASE(wide_tail)
{
    Filled<float> in(50), out(52);
    copy_by_fours<BUG><<<1, 64>>>((float4 *)in.data, (float4 *)out.data, 50);
}

KERNEL scale_by(const int *factors, int which, int *out)
{
    out[T] = factors[which]; // out-of-bounds: scalar_load
}
CASE(scalar_load) { scale_by<BUG><<<1, 64>>>(Filled<int>(3), 2 + BUG, Fresh<int>(64)); }

KERNEL last_letter(const char *__restrict__ text, int *__restrict__ out)
{
    out[T] = text[4 + 4 * BUG]; // out-of-bounds: uniform_byte
}
CASE(uniform_byte) { last_letter<BUG><<<1, 64>>>(Filled<char>(5), Fresh<int>(64)); }

KERNEL count_values(const int *values, int *bins)
{
    atomicAdd(&bins[values[T] % (10 + BUG)], 1); // out-of-bounds: atomic_bin
}
CASE(atomic_bin) { count_values<BUG><<<1, 64>>>(Filled<int>(64), Filled<int>(10)); }

KERNEL fill_rows(int *out, int width)
{
    out[blockIdx.x * (BUG ? width * 400 : width) + T] = 1; // out-of-bounds: far_overrun
}
CASE(far_overrun) { fill_rows<BUG><<<2, 64>>>(Fresh<int>(8192), 4096); }

KERNEL mark_pinned(short *out, int n)
{
    if (T < n + BUG)
        out[T] = 1; // out-of-bounds: pinned
}
CASE(pinned)
{
    short *out;
    OK(hipHostMalloc(&out, 30 * sizeof *out));
    mark_pinned<BUG><<<1, 64>>>(out, 30);
    OK(hipDeviceSynchronize());
    OK(hipHostFree(out));
}

KERNEL mark_managed(int *out)
{
    out[T + BUG] = 1; // out-of-bounds: managed
}
CASE(managed)
{
    int *out;
    OK(hipMallocManaged(&out, 1024 * sizeof *out));
    mark_managed<BUG><<<1, 1024>>>(out);
    OK(hipDeviceSynchronize());
    OK(hipFree(out));
}

KERNEL mark_registered(int *out)
{
    out[T + BUG] = 1; // out-of-bounds: registered
}
CASE(registered)
{
    int *own = (int *)aligned_alloc(4096, 4096), *out;
    OK(hipHostRegister(own, 64 * sizeof *own, 0));
    OK(hipHostGetDevicePointer((void **)&out, own, 0));
    mark_registered<BUG><<<1, 64>>>(out);
    OK(hipDeviceSynchronize());
    OK(hipHostUnregister(own));
}

KERNEL read_old(const int *in, int *out)
{
    out[T] = in[T]; // use-after-free: freed_and_replaced
}
CASE(freed_and_replaced)
{
    int *old = Filled<int>(64);
    Filled<int> replacement(64), out(64);
    read_old<BUG><<<1, 64>>>(BUG ? old : replacement, out);
}

KERNEL write_large(int *out)
{
    out[T + 100000] = 1; // use-after-free: freed_large
}
CASE(freed_large)
{
    int *old = Fresh<int>(80 << 20);
    Fresh<int> { 80 << 20 };
    write_large<BUG><<<1, 64>>>(BUG ? old : Fresh<int>(200000));
}

CASE(copy_from_freed)
{
    int *old = Filled<int>(64), value;
    Filled<int> live(64);
    int *source = BUG ? old : live;
    (void)hipMemcpy(&value, source, 4, hipMemcpyDefault); // use-after-free: copy_from_freed
}

CASE(freed_twice)
{
    int *old = Fresh<int>(64);
    (void)hipFree(BUG ? old : nullptr); // double-free: freed_twice
    (void)hipGetLastError();
}

KERNEL shift_tile(int *data)
{
    __shared__ int tile[65 - BUG];
    tile[T + 1] = data[T]; // lds-out-of-bounds: static_lds
    data[T] = tile[(T + 7) % 63 + 1];
}
CASE(static_lds) { shift_tile<BUG><<<1, 64>>>(Filled<int>(64)); }

KERNEL reverse(double *data)
{
    extern __shared__ double staged[];
    staged[T] = data[T]; // lds-out-of-bounds: dynamic_lds
    data[T] = staged[T / 2];
}
CASE(dynamic_lds) { reverse<BUG><<<1, 64, 64 * (BUG ? 4 : 8)>>>(Filled<double>(64)); }

KERNEL look_up(int *data, int last)
{
    int table[40];
    for (int index = 0; index < 40; index++)
        table[index] = data[index];
    table[data[T] % 40] = 0;
    data[T] = table[T % 2 ? last : 3]; // scratch-out-of-bounds: scratch_array
}
CASE(scratch_array) { look_up<BUG><<<1, 64>>>(Filled<int>(64), BUG ? 60 : 39); }

__device__ const int primes[] = {2, 3, 5, 7};
__device__ int own_primes[] = {2, 3, 5, 7};
KERNEL change_table(bool constant, int *out)
{
    int *table = constant ? const_cast<int *>(primes) : own_primes;
    table[T] = 1; // read-only-write: constant_table
    out[T] = table[3 - T];
}
CASE(constant_table) { change_table<BUG><<<1, 2>>>(BUG, Fresh<int>(2)); }
