template <bool BUG, class E> using Input = std::conditional_t<BUG, Fresh<E>, Filled<E>>;

KERNEL add_one(const float *in, float *out)
{
    out[T] = in[T] + 1; // uninitialized-output: input_not_copied
}
CASE(input_not_copied)
{
    Fresh<float> out(64);
    add_one<BUG><<<1, 64>>>(Input<BUG, float>(64), out);
    out.fetch();
}

KERNEL gather(const unsigned *indices, const int *in, int *out)
{
    out[T] = in[indices[T] % 64]; // uninitialized-address: index_not_written
}
CASE(index_not_written) { gather<BUG><<<1, 64>>>(Input<BUG, unsigned>(64), Filled<int>(64), Fresh<int>(64)); }

KERNEL mark_positive(const int *in, int *out)
{
    if (in[T] > 0) // uninitialized-branch: lanes_branch
        out[T] = 1;
}
CASE(lanes_branch) { mark_positive<BUG><<<1, 64>>>(Input<BUG, int>(64), Fresh<int>(64)); }

KERNEL mark_if_asked(const int *__restrict__ asked, int *__restrict__ out)
{
    if (*asked) // uninitialized-branch: wave_branches
        out[T] = 1;
}
CASE(wave_branches) { mark_if_asked<BUG><<<1, 64>>>(Input<BUG, int>(1), Fresh<int>(64)); }

KERNEL count(int *total)
{
    atomicAdd(total, T); // uninitialized-output: counter_not_cleared
}
CASE(counter_not_cleared)
{
    Fresh<int> total(1);
    if (!BUG)
        OK(hipMemset(total, 0, sizeof(int)));
    count<BUG><<<2, 64>>>(total);
    total.fetch();
}

KERNEL twice(const int *in, int *out)
{
    out[I] = 2 * in[I]; // uninitialized-output: count_for_bytes
}
CASE(count_for_bytes)
{
    Fresh<int> in(256), out(256);
    OK(hipMemset(in, 0, BUG ? 256 : 256 * sizeof(int)));
    twice<BUG><<<4, 64>>>(in, out);
    out.fetch();
}

KERNEL sum_tile(const int *in, int *out, int n)
{
    __shared__ int tile[64];
    if (T < n || !BUG)
        tile[T] = T < n ? in[T] : 0;
    __syncthreads();
    out[T] = tile[T] + tile[63 - T]; // uninitialized-output: tile_half_filled
}
CASE(tile_half_filled)
{
    Fresh<int> out(64);
    sum_tile<BUG><<<1, 64>>>(Filled<int>(50), out, 50);
    out.fetch();
}

KERNEL private_table(int *data, int filled)
{
    int table[40];
    for (int index = 0; index < filled; index++)
        table[index] = data[index];
    data[T] = table[T % 40]; // uninitialized-output: scratch_half_filled
}
CASE(scratch_half_filled)
{
    Filled<int> data(64);
    private_table<BUG><<<1, 64>>>(data, BUG ? 30 : 40);
    data.fetch();
}

KERNEL to_host(const float *in, float *out)
{
    out[T] = __shfl_xor(in[T], 32); // uninitialized-output: shuffled_to_host
}
CASE(shuffled_to_host)
{
    Fresh<float> in(64);
    float *out;
    OK(hipHostMalloc(&out, 64 * sizeof *out));
    OK(hipMemset(in, 0, (64 - BUG) * sizeof *out));
    to_host<BUG><<<1, 64>>>(in, out);
    OK(hipDeviceSynchronize());
    OK(hipHostFree(out));
}

// Bits that have no value are loaded, and are harmless as long as they are masked off.
KERNEL unpack(const unsigned *in, unsigned *out, unsigned mask)
{
    out[T] = (in[T] & mask) * 3; // uninitialized-output: masked_off
}
__global__ void set_low_bytes(char *bytes) { bytes[4 * T] = T; }
CASE(masked_off)
{
    Fresh<unsigned> in(64), out(64);
    set_low_bytes<<<1, 64>>>((char *)in.data);
    unpack<BUG><<<1, 64>>>(in, out, BUG ? 0xFFFF : 0xFF);
    out.fetch();
}

KERNEL select_valid(const float *in, float *out, int n)
{
    float value = __builtin_nontemporal_load(in + T) * 2;
    asm volatile("" : "+v"(value));
    out[T] = T < n ? value : 0; // uninitialized-output: not_selected
}
CASE(not_selected)
{
    Fresh<float> in(64), out(64);
    OK(hipMemset(in, 0, 40 * sizeof(float)));
    select_valid<BUG><<<1, 64>>>(in, out, 40 + BUG);
    out.fetch();
}

KERNEL after_copy(const int *in, int *out)
{
    if (in[T] == 5) // uninitialized-branch: copied_on_device
        out[T] = 1;
}
CASE(copied_on_device)
{
    Fresh<int> first(128), second(128);
    OK(hipMemset(first, 0, (64 - BUG) * sizeof(int)));
    OK(hipMemcpy(second, first, 128 * sizeof(int), hipMemcpyDeviceToDevice));
    after_copy<BUG><<<1, 64>>>(second, Fresh<int>(64));
}

struct Padded {
    char tag;
    double value;
};
KERNEL make_padded(Padded *out)
{
    out[T].tag = 1;
    if (!BUG || T != 5)
        out[T].value = T;
}
CASE(member_left_out)
{
    Fresh<Padded> out(64);
    Padded host[64];
    make_padded<BUG><<<1, 64>>>(out);
    OK(hipMemcpy(host, out, sizeof host, hipMemcpyDeviceToHost)); // uninitialized-copy: member_left_out
}

#if defined(__gfx90a__) || defined(__gfx942__) || !defined(__HIP_DEVICE_COMPILE__)
using Four = float __attribute__((ext_vector_type(4)));
// A has 16 rows, of which the last 4 have no value. Lanes 48 to 63 get those rows of the product.
KERNEL multiply(const float *a, float *out)
{
    Four product = {};
#ifdef __HIP_DEVICE_COMPILE__
    product = __builtin_amdgcn_mfma_f32_16x16x4f32(a[T % 16 * 4 + T / 16], 1.f, product, 0, 0, 0);
#endif
    out[T] = T < 48 + BUG ? product[1] : 0; // uninitialized-output: matrix_rows
}
CASE(matrix_rows)
{
    Fresh<float> a(64), out(64);
    OK(hipMemset(a, 0, 48 * sizeof(float)));
    multiply<BUG><<<1, 64>>>(a, out);
    out.fetch();
}
#endif
