// usage: gfx942 FOLDER
// Kernels for which the compiler uses what only gfx942 has.
#include "../../support/arrays.h"

using Floats = __attribute__((ext_vector_type(4))) float;
using Pair = __attribute__((ext_vector_type(2))) float;

// Architected scratch: the frames are addressed with no buffer descriptor.
__device__ __noinline__ int fibonacci(int n) {
    volatile int frame[2] = {n - 1, n - 2};
    return n < 2 ? n : fibonacci(frame[0]) + fibonacci(frame[1]);
}

// All three work-item ids arrive packed in one register.
__global__ void recurse(int* results) {
    int item = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    results[item] = fibonacci(threadIdx.x + threadIdx.y) + 1000 * threadIdx.z;
}

__device__ long to_fp8(const float* values) {
    auto pack = [](const float* four) {
        int word = __builtin_amdgcn_cvt_pk_fp8_f32(four[0], four[1], 0, false);
        return unsigned(__builtin_amdgcn_cvt_pk_fp8_f32(four[2], four[3], word, true));
    };
    return long(pack(values + 4)) << 32 | pack(values);
}

// One wave multiplies a (16 x 32) by the transpose of b (16 x 32), as FP8 and as XF32.
__global__ void multiply(const float* a, const float* b, float* fp8, float* xf32) {
    int line = threadIdx.x % 16, part = threadIdx.x / 16;
    a += line * 32 + part * 8;
    b += line * 32 + part * 8;
    Floats narrow = {}, wide = {};
    narrow = __builtin_amdgcn_mfma_f32_16x16x32_fp8_fp8(to_fp8(a), to_fp8(b), narrow, 0, 0, 0);
    for (int k = 0; k < 8; k += 2) {
        wide = __builtin_amdgcn_mfma_f32_16x16x8_xf32(Pair{a[k], a[k + 1]}, Pair{b[k], b[k + 1]},
                                                      wide, 0, 0, 0);
    }
    for (int row = 0; row < 4; ++row) {
        fp8[(part * 4 + row) * 16 + line] = narrow[row];
        xf32[(part * 4 + row) * 16 + line] = wide[row];
    }
}

// Hardware floating-point atomics, in LDS and in memory, from many work-groups.
__global__ void sum(const double* values, double* total) {
    __shared__ double partial;
    if (threadIdx.x == 0) partial = 0;
    __syncthreads();
    unsafeAtomicAdd(&partial, values[blockIdx.x * blockDim.x + threadIdx.x]);
    __syncthreads();
    if (threadIdx.x == 0) unsafeAtomicAdd(total, partial);
}

__global__ void report(const double* total) { printf("total %.1f\n", *total); }

int main(int, char** argv) {
    ArrayFolder folder(argv[1]);
    int* results = allocate<int>(7 * 5 * 3);
    recurse<<<1, dim3(7, 5, 3)>>>(results);
    folder.from_device("fibonacci", results);

    float *fp8 = allocate<float>(16 * 16), *xf32 = allocate<float>(16 * 16);
    multiply<<<1, 64>>>(folder.to_device<float>("a"), folder.to_device<float>("b"), fp8, xf32);
    folder.from_device("fp8", fp8);
    folder.from_device("xf32", xf32);

    double* total = folder.to_device<double>("total");
    sum<<<400, 256>>>(folder.to_device<double>("values"), total);
    report<<<1, 1>>>(total);
    CHECK(hipDeviceSynchronize());
}
