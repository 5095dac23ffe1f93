#include <hip/hip_runtime.h>

struct Line {
  double slope;
  int offset;
};

__constant__ int table[4] = {10, 20, 30, 40};
__device__ int total;
__device__ const int* third = &table[2];

__global__ void axpy(float a, const float* x, float* y, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] += a * x[i];
}

extern "C" __global__ void scalars(long* out, char a, short b, int c, long d, float e, double f,
                                   Line line) {
  long values[] = {a, b, c, d, long(e), long(f), long(line.slope), line.offset};
  for (int i = 0; i < 8; i++) out[i] = values[i];
}

__global__ void shape(unsigned* out) {
  unsigned values[] = {gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y, blockDim.z};
  for (int i = 0; i < 6; i++) out[i] = values[i];
}

__global__ void sum_globals() { total += table[1] + *third; }

template <typename T>
__global__ void reverse(T* values) {
  extern __shared__ double shared[];
  T* held = reinterpret_cast<T*>(shared);
  held[threadIdx.x] = values[threadIdx.x];
  __syncthreads();
  values[threadIdx.x] = held[blockDim.x - 1 - threadIdx.x];
}
template __global__ void reverse(int*);
template __global__ void reverse(double*);

__device__ __noinline__ int fibonacci(int n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

__global__ void __launch_bounds__(64) recurse(int* values) {
  values[threadIdx.x] = fibonacci(values[threadIdx.x]);
}

__global__ void same(const void* a, const void* b, int* out) { *out = a == b; }

__global__ void follow(int** pointer) { **pointer = 7; }

__global__ void talk() { printf("hello\n"); }
