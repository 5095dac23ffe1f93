// Kernels that are each held back by one thing. A comment `<- KERNEL` marks the line to blame.

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call) ((call) == hipSuccess || (std::printf("failed: %s\n", #call), std::exit(1), 0))
#define ID (blockIdx.x * blockDim.x + threadIdx.x)
#define KERNEL extern "C" __global__ void

KERNEL stream(float* out, const float4* in, const float* table) {
    float factor = table[threadIdx.x];
    float4 value = in[ID];  // <- stream
    out[ID] = factor * (value.x + value.y + value.z + value.w);
}

KERNEL chase(unsigned* out, const unsigned* next, int steps) {
    unsigned at = next[threadIdx.x / 64], sum = 0;
    for (int step = 0; step < steps; step++) {
        at = next[at];  // <- chase
        sum += at * at;
    }
    out[ID] = sum;
}

KERNEL scalar_chase(unsigned* __restrict__ out, const unsigned* __restrict__ next, int steps) {
    unsigned at = 1;
    for (int step = 0; step < steps; step++)
        at = next[at];  // <- scalar_chase
    out[ID] = at;
}

KERNEL polynomial(float* data, float factor) {
    float value = data[ID];
#pragma unroll 50
    for (int step = 0; step < 500; step++)
        value = fmaf(value, factor, 0.5f);  // <- polynomial
    data[ID] = value;
}

KERNEL products(float* data) {
    using Tile = float __attribute__((ext_vector_type(4)));
    float value = data[ID];
    Tile sum = {};
#pragma unroll 10
    for (int step = 0; step < 100; step++)
        sum = __builtin_amdgcn_mfma_f32_16x16x4f32(value, value, sum, 0, 0, 0);  // <- products
    data[ID] = sum[0];
}

KERNEL uniform(unsigned* out, unsigned seed) {
#pragma unroll 20
    for (int step = 0; step < 200; step++)
        seed = seed * 747796405 ^ seed >> 7;  // <- uniform
    out[ID] = seed;
}

KERNEL conflicts(float* out, int rounds) {
    __shared__ float tile[64][32];
    for (int row = threadIdx.x / 32; row < 64; row += 8) tile[row][threadIdx.x % 32] = row;
    __syncthreads();
    float sum = 0;
    for (int round = 0; round < rounds; round++) {
        sum += tile[round % 64][threadIdx.x % 32];
        sum *= tile[threadIdx.x % 64][round % 32];  // <- conflicts
    }
    out[ID] = sum;
}

KERNEL lds_stream(float4* out) {
    __shared__ float4 tile[512];
    tile[threadIdx.x] = tile[threadIdx.x + 256] = out[ID];
    __syncthreads();
    float4 sum = {};
#pragma unroll 8
    for (int round = 0; round < 128; round++)
        sum += tile[threadIdx.x + round];  // <- lds_stream
    out[ID] = sum;
}

KERNEL lds_chase(unsigned* out, int steps) {
    __shared__ unsigned next[64];
    next[threadIdx.x] = (threadIdx.x + 1) % 64;
    __syncthreads();
    unsigned at = threadIdx.x;
    for (int step = 0; step < steps; step++)
        at = next[at];  // <- lds_chase
    out[ID] = at;
}

KERNEL strided(float* out, const float* in) {
    float sum = in[ID];
    for (int step = 0; step < 64; step++)
        sum += in[threadIdx.x % 64 * 48 + step * 17 % 48];  // <- strided
    out[ID] = sum;
}

KERNEL cached(float4* out, const float4* in) {
    float4 sum = {};
    for (unsigned step = 0; step < 48; step++)
        sum += in[(ID + step * 12288) % 32768];  // <- cached
    if (sum.x + sum.y + sum.z + sum.w == 1) out[ID] = sum;
}

KERNEL from_host(float* out, const float* near, const float* far) {
    float own = near[ID];
    float other = far[ID];  // <- from_host
    out[ID] = own + other;
}

KERNEL tally(unsigned* total, const unsigned* in) {
    unsigned value = in[ID];
    atomicAdd(total + value % 2, value);  // <- tally
}

KERNEL serial(float* data, int steps) {
    __shared__ float result;
    float value = data[ID];
    if (threadIdx.x == 0) {
        for (int step = 0; step < steps; step++) value = fmaf(value, value, 0.5f);
        result = value;
    }
    __syncthreads();  // <- serial
    data[ID] = value + result;
}

KERNEL short_waves(float* data, unsigned count) {
    if (ID < count) data[ID] = 1;
}

KERNEL tiny(float* data) { data[ID] += 1; }

template <typename T>
T* buffer(size_t count) {
    T* data;
    CHECK(hipMalloc(&data, count * sizeof(T)));
    return data;
}

int main() {
    const unsigned count = 1 << 20;
    std::vector<unsigned> links(count);
    for (unsigned at = 0; at < count; at++) links[at] = (at + 4099) % count;
    auto next = buffer<unsigned>(count), words = buffer<unsigned>(count);
    auto in = buffer<float4>(count), out = buffer<float4>(count);
    auto data = buffer<float>(count);
    float* far;
    CHECK(hipHostMalloc(&far, count * sizeof(float)));
    CHECK(hipMemcpy(next, links.data(), count * sizeof(unsigned), hipMemcpyHostToDevice));
    hipDeviceProp_t gpu;
    CHECK(hipGetDeviceProperties(&gpu, 0));
    const int units = gpu.multiProcessorCount;

    stream<<<count / 256, 256>>>(data, in, data);
    chase<<<1, 64>>>(words, next, 200);
    scalar_chase<<<1, 64>>>(words, next, 200);
    polynomial<<<4 * units, 256>>>(data, 0.5f);
    products<<<4 * units, 256>>>(data);
    uniform<<<4 * units, 256>>>(words, 1);
    conflicts<<<units, 256>>>(data, 64);
    lds_stream<<<2 * units, 256>>>(out);
    lds_chase<<<1, 64>>>(words, 500);
    strided<<<units, 256>>>(data, reinterpret_cast<float*>(in));
    cached<<<4 * units, 256>>>(out, in);
    from_host<<<512, 256>>>(data, reinterpret_cast<float*>(in), far);
    tally<<<256, 256>>>(words, next);
    serial<<<1, 1024>>>(data, 2000);
    short_waves<<<32768, 256>>>(data, 0);
    tiny<<<1, 64>>>(data);
    CHECK(hipDeviceSynchronize());
}
