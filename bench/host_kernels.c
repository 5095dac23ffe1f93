// The benchmark's work in C, written so that gcc vectorises whatever allows it.

#include "host_kernels.h"

#include <math.h>
#include <string.h>

#ifdef __AVX512F__
enum { LANES = 16 };
#else
enum { LANES = 8 };
#endif
enum { TILE_ROWS = 8, STRIP = 32 };

typedef float Floats __attribute__((vector_size(LANES * sizeof(float))));

void host_stream(float* restrict output, const float* restrict a, const float* restrict b) {
    for (int i = 0; i < STREAM_COUNT; i++) output[i] = a[i] + 3 * b[i];
}

// A tile of the output stays in vector registers while the inner dimension goes by.
static void gemm_tile(float* restrict output, const float* restrict a, const float* restrict b) {
    Floats sums[TILE_ROWS] = {0};
    for (int k = 0; k < GEMM_SIZE; k++) {
        Floats b_row;
        memcpy(&b_row, &b[k * GEMM_SIZE], sizeof b_row);
        for (int row = 0; row < TILE_ROWS; row++) sums[row] += a[row * GEMM_SIZE + k] * b_row;
    }
    for (int row = 0; row < TILE_ROWS; row++) {
        memcpy(&output[row * GEMM_SIZE], &sums[row], sizeof *sums);
    }
}

void host_gemm(float* output, const float* a, const float* b) {
    for (int row = 0; row < GEMM_SIZE; row += TILE_ROWS) {
        for (int column = 0; column < GEMM_SIZE; column += LANES) {
            gemm_tile(&output[row * GEMM_SIZE + column], &a[row * GEMM_SIZE], &b[column]);
        }
    }
}

void host_stencil(float* restrict output, const float* restrict input) {
    for (int y = 1; y < STENCIL_SIZE - 1; y++) {
        for (int x = 1; x < STENCIL_SIZE - 1; x++) {
            int i = y * STENCIL_SIZE + x;
            output[i] = input[i - 1] + input[i + 1] + input[i - STENCIL_SIZE] +
                        input[i + STENCIL_SIZE] - 4 * input[i];
        }
    }
}

// The sum is of integers: gcc may not reorder, and so cannot vectorise, a sum of floats.
void host_reduction(uint32_t* restrict output, const uint32_t* restrict input) {
    uint32_t sum = 0;
    for (int i = 0; i < REDUCTION_COUNT; i++) sum += input[i];
    *output += sum;
}

// As on the GPU, neighbouring points advance together until the last of them has escaped.
static void mandelbrot_strip(uint32_t* restrict steps, int row, int column) {
    float x[STRIP] = {0}, y[STRIP] = {0}, imaginary = fmaf(row, 3.0f / MANDELBROT_SIZE, -1.5f);
    memset(steps, 0, STRIP * sizeof *steps);
    for (uint32_t step = 0, any_inside = 1; step < MANDELBROT_STEPS && any_inside; step++) {
        any_inside = 0;
        for (int i = 0; i < STRIP; i++) {
            float real = fmaf(column + i, 3.0f / MANDELBROT_SIZE, -2.0f);
            uint32_t inside = (steps[i] == step) & (fmaf(x[i], x[i], y[i] * y[i]) <= 4);
            float next_x = fmaf(x[i], x[i], fmaf(-y[i], y[i], real));
            y[i] = fmaf(x[i] + x[i], y[i], imaginary);
            x[i] = next_x;
            steps[i] += inside;
            any_inside |= inside;
        }
    }
}

void host_mandelbrot(uint32_t* output) {
    for (int row = 0; row < MANDELBROT_SIZE; row++) {
        for (int column = 0; column < MANDELBROT_SIZE; column += STRIP) {
            mandelbrot_strip(&output[row * MANDELBROT_SIZE + column], row, column);
        }
    }
}

void host_gather(float* restrict output, const float* restrict table,
                 const uint32_t* restrict indices) {
    for (int i = 0; i < GATHER_COUNT; i++) output[i] = table[indices[i]];
}

void host_histogram(uint32_t* restrict output, const uint32_t* restrict input) {
    for (int i = 0; i < HISTOGRAM_COUNT; i++) output[input[i]]++;
}
