// The benchmark's work in plain C, written so that gcc can vectorise whatever allows it.

#include "host_kernels.h"

#include <math.h>
#include <string.h>

void host_stream(float* restrict output, const float* restrict a, const float* restrict b) {
    for (int i = 0; i < STREAM_COUNT; i++) output[i] = a[i] + 3 * b[i];
}

// A strip of one output row stays in vector registers while the inner dimension goes by.
void host_gemm(float* restrict output, const float* restrict a, const float* restrict b) {
    enum { STRIP = 64 };
    for (int start = 0; start < GEMM_SIZE; start += STRIP) {
        for (int row = 0; row < GEMM_SIZE; row++) {
            float sums[STRIP] = {0};
            for (int k = 0; k < GEMM_SIZE; k++) {
                for (int column = 0; column < STRIP; column++) {
                    sums[column] += a[row * GEMM_SIZE + k] * b[k * GEMM_SIZE + start + column];
                }
            }
            memcpy(&output[row * GEMM_SIZE + start], sums, sizeof sums);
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

void host_mandelbrot(uint32_t* output) {
    for (int row = 0; row < MANDELBROT_SIZE; row++) {
        for (int column = 0; column < MANDELBROT_SIZE; column++) {
            float real = fmaf(column, 3.0f / MANDELBROT_SIZE, -2.0f);
            float imaginary = fmaf(row, 3.0f / MANDELBROT_SIZE, -1.5f);
            float x = 0, y = 0;
            uint32_t steps = 0;
            for (; steps < MANDELBROT_STEPS && fmaf(x, x, y * y) <= 4; steps++) {
                float next_x = fmaf(x, x, fmaf(-y, y, real));
                y = fmaf(x + x, y, imaginary);
                x = next_x;
            }
            output[row * MANDELBROT_SIZE + column] = steps;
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
