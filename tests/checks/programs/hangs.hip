// Kernels that never end, and one that only the host can end.
#include <hip/hip_runtime.h>
#include <unistd.h>

#include <cstdio>
#include <string>

__global__ void wait_then_meet(int *flag)
{
    if (threadIdx.x == 64)
        while (!atomicAdd(flag, 0)) {} // polls
    __syncthreads();                   // waits
    atomicExch(flag, 1);
}

__global__ void meet_across_grid(unsigned *arrived)
{
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (__atomic_load_n(arrived, __ATOMIC_RELAXED) < gridDim.x) // meets
            __builtin_amdgcn_s_sleep(1);
    }
}

__global__ void count(unsigned *out)
{
    unsigned value = threadIdx.x;
    for (unsigned long step = 0; step < 1ul << 60; step++) value = value * 3 + 1; // counts
    *out = value;
}

int main(int, char **argv)
{
    const std::string which = argv[1];
    int *flag;
    if (which == "host" ? hipHostMalloc(&flag, 4) : hipMalloc(&flag, 4))
        return 1;
    (void)hipMemset(flag, 0, 4);
    (void)hipDeviceSynchronize();
    if (which == "grid")
        meet_across_grid<<<2000, 64>>>((unsigned *)flag);
    else if (which == "long")
        count<<<1, 64>>>((unsigned *)flag);
    else
        wait_then_meet<<<1, 128>>>(flag);
    std::printf("launched\n");
    std::fflush(stdout);
    if (which == "host") {
        sleep(6);
        __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    }
    return hipDeviceSynchronize();
}
