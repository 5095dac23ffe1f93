// The benchmark's GPU kernels, written as for a real GPU.

#pragma once

#include <hip/hip_runtime.h>

#include "host_kernels.h"

constexpr int GROUP = 256, TILE = 16, STRIDING_GROUPS = 512, TRANSPOSE_TILE = 32;

__device__ int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }

__global__ void stream(float* output, const float* a, const float* b) {
    int i = global_x();
    if (i < STREAM_COUNT) output[i] = a[i] + 3 * b[i];
}

__global__ void gemm(float* output, const float* a, const float* b) {
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, column = global_x(), row = global_y();
    float sum = 0;
    for (int start = 0; start < GEMM_SIZE; start += TILE) {
        a_tile[y][x] = a[row * GEMM_SIZE + start + x];
        b_tile[y][x] = b[(start + y) * GEMM_SIZE + column];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += a_tile[y][k] * b_tile[k][x];
        __syncthreads();
    }
    output[row * GEMM_SIZE + column] = sum;
}

__global__ void stencil(float* output, const float* input) {
    int x = global_x(), y = global_y(), i = y * STENCIL_SIZE + x;
    if (x > 0 && x < STENCIL_SIZE - 1 && y > 0 && y < STENCIL_SIZE - 1) {
        output[i] = input[i - 1] + input[i + 1] + input[i - STENCIL_SIZE] +
                    input[i + STENCIL_SIZE] - 4 * input[i];
    }
}

__global__ void reduction(uint32_t* output, const uint32_t* input) {
    __shared__ uint32_t sums[GROUP];
    uint32_t sum = 0;
    for (int i = global_x(); i < REDUCTION_COUNT; i += gridDim.x * blockDim.x) sum += input[i];
    sums[threadIdx.x] = sum;
    for (int half = GROUP / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) atomicAdd(output, sums[0]);
}

__global__ void mandelbrot(uint32_t* output) {
    int column = global_x(), row = global_y();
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

__global__ void gather(float* output, const float* table, const uint32_t* indices) {
    int i = global_x();
    if (i < GATHER_COUNT) output[i] = table[indices[i]];
}

__global__ void histogram(uint32_t* output, const uint32_t* input) {
    static_assert(HISTOGRAM_BINS == GROUP, "each work-item looks after one bin");
    __shared__ uint32_t bins[HISTOGRAM_BINS];
    bins[threadIdx.x] = 0;
    __syncthreads();
    for (int i = global_x(); i < HISTOGRAM_COUNT; i += gridDim.x * blockDim.x) {
        atomicAdd(&bins[input[i]], 1);
    }
    __syncthreads();
    atomicAdd(&output[threadIdx.x], bins[threadIdx.x]);
}

__device__ float normal_distribution(float x) { return 0.5f * erfcf(-x * float(M_SQRT1_2)); }

// The price of a call, by Black and Scholes.
__global__ void options(float* output, const Option* options) {
    int i = global_x();
    if (i >= OPTION_COUNT) return;
    Option option = options[i];
    float spread = VOLATILITY * sqrtf(option.years), growth = INTEREST * option.years;
    float d = (logf(option.price / option.strike) + growth) / spread + 0.5f * spread;
    output[i] = option.price * normal_distribution(d) -
                option.strike * expf(-growth) * normal_distribution(d - spread);
}

__global__ void fourier(float* output, const float* input) {
    int k = global_x();
    float real = 0, imaginary = 0;
    for (int n = 0; n < FOURIER_SIZE; n++) {
        float sine, cosine;
        sincosf(k * n % FOURIER_SIZE * (TURN / FOURIER_SIZE), &sine, &cosine);
        real += input[n] * cosine;
        imaginary -= input[n] * sine;
    }
    output[k] = sqrtf(real * real + imaginary * imaginary);
}

// A wave for each row.
__global__ void softmax(float* output, const float* input) {
    int row = global_x() / warpSize, lane = threadIdx.x % warpSize;
    const float* scores = &input[row * SOFTMAX_COLUMNS];
    float* weights = &output[row * SOFTMAX_COLUMNS];
    float largest = -INFINITY, sum = 0;
    for (int i = lane; i < SOFTMAX_COLUMNS; i += warpSize) largest = fmaxf(largest, scores[i]);
    for (int gap = warpSize / 2; gap; gap /= 2) largest = fmaxf(largest, __shfl_xor(largest, gap));
    for (int i = lane; i < SOFTMAX_COLUMNS; i += warpSize) {
        sum += weights[i] = expf(scores[i] - largest);
    }
    for (int gap = warpSize / 2; gap; gap /= 2) sum += __shfl_xor(sum, gap);
    for (int i = lane; i < SOFTMAX_COLUMNS; i += warpSize) weights[i] /= sum;
}

__global__ void nbody(double* output, const Body* bodies) {
    __shared__ Body tile[GROUP];
    int i = global_x();
    Body own = bodies[i];
    double x = 0, y = 0, z = 0;
    for (int start = 0; start < BODY_COUNT; start += GROUP) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (int j = 0; j < GROUP; j++) {
            double dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
            double square = dx * dx + dy * dy + dz * dz + SOFTENING;
            double pull = tile[j].mass / (square * sqrt(square));
            x += pull * dx, y += pull * dy, z += pull * dz;
        }
        __syncthreads();
    }
    output[3 * i] = x, output[3 * i + 1] = y, output[3 * i + 2] = z;
}

__device__ uint32_t rotate(uint32_t value, int bits) {
    return value << bits | value >> (32 - bits);
}

// The round is that of Austin Appleby's MurmurHash3.
__global__ void hash(uint32_t* output, const uint32_t* keys) {
    int i = global_x();
    if (i >= HASH_COUNT) return;
    uint32_t state = i;
    for (int round = 0; round < HASH_ROUNDS; round++) {
        state ^= rotate((keys[i] + round) * 0xcc9e2d51, 15) * 0x1b873593;
        state = rotate(state, 13) * 5 + 0xe6546b64;
    }
    output[i] = state ^ state >> 16;
}

// Counts random points inside a circle. The constants are those of SplitMix64.
__global__ void random_points(uint32_t* output, const uint64_t* seeds) {
    int i = global_x();
    uint64_t state = seeds[i];
    uint32_t hits = 0;
    for (int draw = 0; draw < RANDOM_DRAWS; draw++) {
        uint64_t bits = state += 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
        bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
        uint32_t x = bits >> 49, y = bits >> 34 & 0x7fff;
        hits += x * x + y * y < 1u << 30;
    }
    output[i] = hits;
}

// Each work-group sorts a segment with a bitonic network.
__global__ void sort(uint32_t* output, const uint32_t* input) {
    static_assert(SORT_SEGMENT == 2 * GROUP, "each work-item orders one pair");
    __shared__ uint32_t keys[SORT_SEGMENT];
    int item = threadIdx.x, start = blockIdx.x * SORT_SEGMENT;
    keys[item] = input[start + item];
    keys[item + GROUP] = input[start + item + GROUP];
    for (int size = 2; size <= SORT_SEGMENT; size *= 2) {
        for (int gap = size / 2; gap > 0; gap /= 2) {
            __syncthreads();
            int i = 2 * item - (item & (gap - 1));
            uint32_t a = keys[i], b = keys[i + gap];
            if ((a > b) == !(i & size)) keys[i] = b, keys[i + gap] = a;
        }
    }
    __syncthreads();
    output[start + item] = keys[item];
    output[start + item + GROUP] = keys[item + GROUP];
}

__global__ void search(int* output, const uint32_t* table, const uint32_t* keys) {
    int i = global_x(), low = 0, high = SEARCH_TABLE_SIZE;
    if (i >= SEARCH_COUNT) return;
    while (low < high) {
        int middle = (low + high) / 2;
        if (table[middle] < keys[i]) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    output[i] = low;
}

__global__ void spmv(float* output, const int* row_starts, const int* columns, const float* values,
                     const float* vector) {
    int row = global_x();
    if (row >= SPARSE_ROWS) return;
    float sum = 0;
    for (int i = row_starts[row]; i < row_starts[row + 1]; i++) {
        sum += values[i] * vector[columns[i]];
    }
    output[row] = sum;
}

__global__ void atomics(uint32_t* output, const uint32_t* bins, const uint32_t* weights) {
    int i = global_x();
    if (i < SCATTER_COUNT) atomicAdd(&output[bins[i]], weights[i]);
}

// The edit distance of two words. The row is too long for registers, so it lies in scratch.
__global__ void scratch(int* output, const Word* firsts, const Word* seconds) {
    int pair = global_x();
    const Word *a = &firsts[pair], *b = &seconds[pair];
    int row[LONGEST_WORD + 1];
    for (int j = 0; j <= b->length; j++) row[j] = j;
    for (int i = 0; i < a->length; i++) {
        int diagonal = row[0]++;
        for (int j = 0; j < b->length; j++) {
            int replaced = diagonal + (a->letters[i] != b->letters[j]);
            diagonal = row[j + 1];
            row[j + 1] = min(replaced, min(row[j], diagonal) + 1);
        }
    }
    output[pair] = row[b->length];
}

__global__ void transpose(float* output, const float* input) {
    __shared__ float tile[TRANSPOSE_TILE][TRANSPOSE_TILE + 1];
    int x = threadIdx.x, left = blockIdx.x * TRANSPOSE_TILE, top = blockIdx.y * TRANSPOSE_TILE;
    for (int y = threadIdx.y; y < TRANSPOSE_TILE; y += blockDim.y) {
        tile[y][x] = input[(top + y) * TRANSPOSE_SIZE + left + x];
    }
    __syncthreads();
    for (int y = threadIdx.y; y < TRANSPOSE_TILE; y += blockDim.y) {
        output[(left + y) * TRANSPOSE_SIZE + top + x] = tile[x][y];
    }
}

__global__ void convolution(float* output, const float* image, const float* filter) {
    int x = global_x(), y = global_y();
    if (x > IMAGE_SIZE - FILTER_SIZE || y > IMAGE_SIZE - FILTER_SIZE) return;
    float sum = 0;
    for (int i = 0; i < FILTER_SIZE; i++) {
        for (int j = 0; j < FILTER_SIZE; j++) {
            sum += image[(y + i) * IMAGE_SIZE + x + j] * filter[i * FILTER_SIZE + j];
        }
    }
    output[y * IMAGE_SIZE + x] = sum;
}

// Running sums within each work-group: by shuffles in a wave, and through LDS between waves.
__global__ void scan(uint32_t* output, const uint32_t* input) {
    static_assert(SCAN_SEGMENT == GROUP, "each work-item has one element");
    __shared__ uint32_t totals[GROUP / warpSize];
    int lane = threadIdx.x % warpSize, wave = threadIdx.x / warpSize;
    uint32_t sum = input[global_x()];
    for (int gap = 1; gap < warpSize; gap *= 2) {
        uint32_t earlier = __shfl_up(sum, gap);
        if (lane >= gap) sum += earlier;
    }
    if (lane == warpSize - 1) totals[wave] = sum;
    __syncthreads();
    for (int earlier = 0; earlier < wave; earlier++) sum += totals[earlier];
    output[global_x()] = sum;
}

// Red, green and blue to grey.
__global__ void bytes(uint8_t* output, const uint8_t* pixels) {
    int i = global_x();
    if (i < PIXEL_COUNT) {
        output[i] = (77 * pixels[3 * i] + 150 * pixels[3 * i + 1] + 29 * pixels[3 * i + 2]) >> 8;
    }
}
