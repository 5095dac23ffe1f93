// The sizes of the benchmark's problems, and the same work as each GPU kernel in C.

#pragma once

#include <stdint.h>

enum {
    STREAM_COUNT = 1 << 22,
    GEMM_SIZE = 512,
    STENCIL_SIZE = 2048,
    REDUCTION_COUNT = 1 << 22,
    MANDELBROT_SIZE = 512,
    MANDELBROT_STEPS = 256,
    GATHER_COUNT = 1 << 22,
    GATHER_TABLE_SIZE = 1 << 18,
    HISTOGRAM_COUNT = 1 << 22,
    HISTOGRAM_BINS = 256,
};

#ifdef __cplusplus
extern "C" {
#endif

void host_stream(float* output, const float* a, const float* b);
void host_gemm(float* output, const float* a, const float* b);
void host_stencil(float* output, const float* input);
void host_reduction(uint32_t* output, const uint32_t* input);
void host_mandelbrot(uint32_t* output);
void host_gather(float* output, const float* table, const uint32_t* indices);
void host_histogram(uint32_t* output, const uint32_t* input);

#ifdef __cplusplus
}
#endif
