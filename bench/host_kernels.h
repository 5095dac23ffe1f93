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
    OPTION_COUNT = 1 << 19,
    FOURIER_SIZE = 1024,
    SOFTMAX_ROWS = 1024,
    SOFTMAX_COLUMNS = 1024,
    BODY_COUNT = 2048,
    HASH_COUNT = 1 << 20,
    HASH_ROUNDS = 16,
    RANDOM_STREAMS = 1 << 16,
    RANDOM_DRAWS = 64,
    SORT_COUNT = 1 << 18,
    SORT_SEGMENT = 512,
    SEARCH_COUNT = 1 << 18,
    SEARCH_TABLE_SIZE = 100000,
    SPARSE_ROWS = 1 << 17,
    SCATTER_COUNT = 1 << 21,
    SCATTER_BINS = 1 << 16,
    WORD_PAIRS = 1 << 12,
    LONGEST_WORD = 64,
    TRANSPOSE_SIZE = 2048,
    IMAGE_SIZE = 1024,
    FILTER_SIZE = 5,
    SCAN_COUNT = 1 << 21,
    SCAN_SEGMENT = 256,
    PIXEL_COUNT = 1 << 22,
};

typedef struct {
    float price, strike, years;
} Option;

typedef struct {
    double x, y, z, mass;
} Body;

typedef struct {
    int length;
    char letters[LONGEST_WORD];
} Word;

#define INTEREST 0.02f
#define VOLATILITY 0.3f
#define SOFTENING 0.01
#define TURN 6.2831853f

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
void host_options(float* output, const Option* options);
void host_fourier(float* output, const float* input);
void host_softmax(float* output, const float* input);
void host_nbody(double* output, const Body* bodies);
void host_hash(uint32_t* output, const uint32_t* keys);
void host_random(uint32_t* output, const uint64_t* seeds);
void host_sort(uint32_t* output, const uint32_t* input);
void host_search(int* output, const uint32_t* table, const uint32_t* keys);
void host_spmv(float* output, const int* row_starts, const int* columns, const float* values,
               const float* vector);
void host_atomics(uint32_t* output, const uint32_t* bins, const uint32_t* weights);
void host_scratch(int* output, const Word* firsts, const Word* seconds);
void host_transpose(float* output, const float* input);
void host_convolution(float* output, const float* image, const float* filter);
void host_scan(uint32_t* output, const uint32_t* input);
void host_bytes(uint8_t* output, const uint8_t* pixels);

#ifdef __cplusplus
}
#endif
