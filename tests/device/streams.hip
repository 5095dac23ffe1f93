// Launches kernels on three streams in turn, and prints the times between pairs of events.
#include <hip/hip_runtime.h>

#include <cstdio>

__global__ void work(float* values, int steps) {
  for (int step = 0; step < steps; step++) values[threadIdx.x] = values[threadIdx.x] * 0.5f + 1;
}

int main() {
  float* values;
  hipStream_t streams[3];
  hipEvent_t start, stop;
  int errors = hipMalloc(&values, 64 * sizeof(float));
  errors |= hipEventCreate(&start) | hipEventCreate(&stop);
  for (auto& stream : streams) errors |= hipStreamCreate(&stream);

  // A kernel's place in the order is the size of its grid.
  int groups = 1;
  while (groups <= 200) {
    work<<<groups, 1, 0, streams[groups % 3]>>>(values, groups == 1 ? 1000000 : 0);
    groups++;
  }
  errors |= hipMemset(values, 0, 64 * sizeof(float)) | hipDeviceSynchronize();

  for (int steps : {1000, 1000, 100000}) {
    errors |= hipEventRecord(start, streams[0]);
    work<<<1, 64, 0, streams[0]>>>(values, steps);
    errors |= hipEventRecord(stop, streams[0]) | hipEventSynchronize(stop);
    float milliseconds;
    errors |= hipEventElapsedTime(&milliseconds, start, stop);
    printf("%f\n", milliseconds);
  }
  return errors != 0;
}
