// The compiler does not know what these do, and so adds no waits for them.
#define LOAD(to, address) asm volatile("global_load_dword %0, %1, off" : "=&v"(to) : "v"(address))
#define LDS_READ(to, offset) asm volatile("ds_read_b32 %0, %1" : "=&v"(to) : "v"(offset) : "memory")
#define SCALAR_LOAD(to, address) asm volatile("s_load_dword %0, %1, 0" : "=&s"(to) : "s"(address))
#define USE(to, from) asm volatile("v_add_u32 %0, %1, %2" : "=&v"(to) : "v"(from), "v"(T))
#define WAIT(counts) asm volatile("s_waitcnt " counts ::: "memory")
#define WAIT_FOR(bug, twin) BUG ? ({ WAIT(bug); }) : ({ WAIT(twin); })
#define DRAIN(...) asm volatile("s_waitcnt vmcnt(0) lgkmcnt(0)" : __VA_ARGS__)

KERNEL use_at_once(int *data)
{
    int value, result;
    LOAD(value, data + T);
    WAIT_FOR("lgkmcnt(0)", "vmcnt(0)");
    USE(result, value); // missing-waitcnt: wrong_counter
    DRAIN("+v"(value));
    data[T] = result;
}
CASE(wrong_counter) { use_at_once<BUG><<<1, 64>>>(Filled<int>(64)); }

KERNEL use_second(int *data)
{
    int a, b, c, result;
    LOAD(a, data + T);
    LOAD(b, data + T + 64);
    LOAD(c, data + T + 128);
    WAIT_FOR("vmcnt(2)", "vmcnt(1)");
    USE(result, b); // missing-waitcnt: count_too_high
    DRAIN("+v"(a), "+v"(b), "+v"(c));
    data[T] = result + a + c;
}
CASE(count_too_high) { use_second<BUG><<<1, 64>>>(Filled<int>(192)); }

KERNEL use_lds(int *data)
{
    extern __shared__ int tile[];
    int a, b, result;
    tile[T] = T;
    LDS_READ(a, 4 * T);
    LDS_READ(b, 0);
    WAIT_FOR("lgkmcnt(2)", "lgkmcnt(1)");
    USE(result, a); // missing-waitcnt: lds_read
    DRAIN("+v"(a), "+v"(b));
    data[T] = result + b;
}
CASE(lds_read) { use_lds<BUG><<<1, 64, 256>>>(Filled<int>(64)); }

KERNEL use_scalar(int *data)
{
    int a, b, result;
    SCALAR_LOAD(a, data);
    SCALAR_LOAD(b, data);
    WAIT_FOR("lgkmcnt(1)", "lgkmcnt(0)");
    asm volatile("v_mov_b32 %0, %1" : "=v"(result) : "s"(a)); // missing-waitcnt: scalars_unordered
    DRAIN("+s"(a), "+s"(b));
    data[T] = result + b;
}
CASE(scalars_unordered) { use_scalar<BUG><<<1, 64>>>(Filled<int>(64)); }

KERNEL overwrite(int *data)
{
    int value;
    LOAD(value, data + T);
    WAIT_FOR("vmcnt(1)", "vmcnt(0)");
    asm volatile("v_mov_b32 %0, 5" : "+v"(value)); // missing-waitcnt: overwritten
    DRAIN("+v"(value));
    data[T] = value;
}
CASE(overwritten) { overwrite<BUG><<<1, 64>>>(Filled<int>(64)); }

KERNEL permute(int *data)
{
    int value, result;
    asm volatile("ds_bpermute_b32 %0, %1, %1" : "=&v"(value) : "v"(4 * T));
    WAIT_FOR("vmcnt(0)", "lgkmcnt(0)");
    USE(result, value); // missing-waitcnt: permuted
    DRAIN("+v"(value));
    data[T] = result;
}
CASE(permuted) { permute<BUG><<<1, 64>>>(Filled<int>(64)); }

KERNEL load_to_lds(int *data)
{
    int value;
#ifdef __gfx942__
    asm volatile("s_mov_b32 m0, 0\n global_load_lds_dword %0, off" ::"v"(data + T) : "memory");
#else
    asm volatile("s_mov_b32 m0, 0\n global_load_dword %0, off lds" ::"v"(data + T) : "memory");
#endif
    WAIT_FOR("lgkmcnt(0)", "vmcnt(0)");
    LDS_READ(value, 4 * T); // missing-lds-waitcnt: loaded_to_lds
    DRAIN("+v"(value));
    data[T] = value;
}
CASE(loaded_to_lds) { load_to_lds<BUG><<<1, 64, 256>>>(Filled<int>(64)); }

KERNEL write_then_barrier(int *data)
{
    int value;
    DRAIN("+s"(data));
    asm volatile("ds_write_b32 %0, %0" ::"v"(4 * T) : "memory");
    WAIT_FOR("vmcnt(0)", "lgkmcnt(0)");
    asm volatile("s_barrier" ::: "memory");
    LDS_READ(value, 4 * (T ^ 64)); // missing-lds-waitcnt: barrier_does_not_wait
    DRAIN("+v"(value));
    data[T] = value;
}
CASE(barrier_does_not_wait) { write_then_barrier<BUG><<<1, 128, 512>>>(Filled<int>(128)); }
