// Three matrix multiplications, each faster than the last. docs/tutorial.md goes through them.
//
//     hipcc -O2 -g --offload-arch=gfx90a examples/matmul.hip -o matmul
//     wavetank run --mode timing --set l2.size=256KiB -d results -- ./matmul
//     wavetank report results

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define CHECK(call)                                                            \
    do {                                                                       \
        hipError_t error = (call);                                             \
        if (error != hipSuccess) {                                             \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
            std::exit(EXIT_FAILURE);                                           \
        }                                                                      \
    } while (0)

constexpr int N = 512, TILE = 16;

// Neighbouring work-items take neighbouring rows, which are N floats apart.
__global__ void scattered(const float* a, const float* b, float* c) {
    int item = blockIdx.x * blockDim.x + threadIdx.x;
    int row = item % N, column = item / N;
    float sum = 0;
    for (int k = 0; k < N; k++) {
        float left = a[row * N + k];
        float right = b[k * N + column];
        sum += left * right;
    }
    c[row * N + column] = sum;
}

// Neighbouring work-items take neighbouring columns.
__global__ void ordered(const float* a, const float* b, float* c) {
    int item = blockIdx.x * blockDim.x + threadIdx.x;
    int row = item / N, column = item % N;
    float sum = 0;
    for (int k = 0; k < N; k++) {
        float left = a[row * N + k];
        float right = b[k * N + column];
        sum += left * right;
    }
    c[row * N + column] = sum;
}

// A work-group loads a tile of each matrix once, and all its work-items use them.
__global__ void tiled(const float* a, const float* b, float* c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < N; start += TILE) {
        left[y][x] = a[row * N + start + x];
        right[y][x] = b[(start + y) * N + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            sum += left[y][k] * right[k][x];
        }
        __syncthreads();
    }
    c[row * N + column] = sum;
}

struct Version {
    std::string name;
    void (*kernel)(const float*, const float*, float*);
    dim3 groups, group;
};

float* on_device(const std::vector<float>& matrix) {
    float* copy;
    CHECK(hipMalloc(&copy, N * N * sizeof(float)));
    CHECK(hipMemcpy(copy, matrix.data(), N * N * sizeof(float), hipMemcpyHostToDevice));
    return copy;
}

// Small whole numbers keep every sum exact.
bool is_right(const Version& version) {
    std::vector<float> a(N * N), b(N * N), c(N * N), expected(N * N);
    for (int i = 0; i < N * N; i++) a[i] = i % 7, b[i] = i % 11;
    for (int row = 0; row < N; row++)
        for (int k = 0; k < N; k++)
            for (int column = 0; column < N; column++)
                expected[row * N + column] += a[row * N + k] * b[k * N + column];

    float *device_a = on_device(a), *device_b = on_device(b), *device_c = on_device(c);
    version.kernel<<<version.groups, version.group>>>(device_a, device_b, device_c);
    CHECK(hipMemcpy(c.data(), device_c, N * N * sizeof(float), hipMemcpyDeviceToHost));
    for (float* matrix : {device_a, device_b, device_c}) CHECK(hipFree(matrix));
    return c == expected;
}

int main(int argc, char** argv) {
    const Version versions[] = {
        {"scattered", scattered, N * N / 256, 256},
        {"ordered", ordered, N * N / 256, 256},
        {"tiled", tiled, {N / TILE, N / TILE}, {TILE, TILE}},
    };
    bool ran = false;
    for (const Version& version : versions) {
        if (argc > 1 && version.name != argv[1]) continue;
        bool right = is_right(version);
        std::printf("%s: %s\n", version.name.c_str(), right ? "PASSED" : "FAILED");
        if (!right) return EXIT_FAILURE;
        ran = true;
    }
    if (!ran) std::fprintf(stderr, "usage: matmul [scattered|ordered|tiled]\n");
    return ran ? EXIT_SUCCESS : EXIT_FAILURE;
}
