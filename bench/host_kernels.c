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

static float normal_distribution(float x) { return 0.5f * erfcf(-x * (float)M_SQRT1_2); }

void host_options(float* restrict output, const Option* restrict options) {
    for (int i = 0; i < OPTION_COUNT; i++) {
        Option option = options[i];
        float spread = VOLATILITY * sqrtf(option.years), growth = INTEREST * option.years;
        float d = (logf(option.price / option.strike) + growth) / spread + 0.5f * spread;
        output[i] = option.price * normal_distribution(d) -
                    option.strike * expf(-growth) * normal_distribution(d - spread);
    }
}

void host_fourier(float* restrict output, const float* restrict input) {
    for (int k = 0; k < FOURIER_SIZE; k++) {
        float real = 0, imaginary = 0;
        for (int n = 0; n < FOURIER_SIZE; n++) {
            float angle = k * n % FOURIER_SIZE * (TURN / FOURIER_SIZE);
            real += input[n] * cosf(angle);
            imaginary -= input[n] * sinf(angle);
        }
        output[k] = sqrtf(real * real + imaginary * imaginary);
    }
}

void host_softmax(float* restrict output, const float* restrict input) {
    for (int row = 0; row < SOFTMAX_ROWS; row++) {
        const float* scores = &input[row * SOFTMAX_COLUMNS];
        float* weights = &output[row * SOFTMAX_COLUMNS];
        float largest = -INFINITY, sum = 0;
        for (int i = 0; i < SOFTMAX_COLUMNS; i++) {
            if (scores[i] > largest) largest = scores[i];
        }
        for (int i = 0; i < SOFTMAX_COLUMNS; i++) sum += weights[i] = expf(scores[i] - largest);
        for (int i = 0; i < SOFTMAX_COLUMNS; i++) weights[i] /= sum;
    }
}

void host_nbody(double* restrict output, const Body* restrict bodies) {
    for (int i = 0; i < BODY_COUNT; i++) {
        double x = 0, y = 0, z = 0;
        for (int j = 0; j < BODY_COUNT; j++) {
            double dx = bodies[j].x - bodies[i].x, dy = bodies[j].y - bodies[i].y,
                   dz = bodies[j].z - bodies[i].z;
            double square = dx * dx + dy * dy + dz * dz + SOFTENING;
            double pull = bodies[j].mass / (square * sqrt(square));
            x += pull * dx, y += pull * dy, z += pull * dz;
        }
        output[3 * i] = x, output[3 * i + 1] = y, output[3 * i + 2] = z;
    }
}

static uint32_t rotate(uint32_t value, int bits) { return value << bits | value >> (32 - bits); }

void host_hash(uint32_t* restrict output, const uint32_t* restrict keys) {
    for (int i = 0; i < HASH_COUNT; i++) {
        uint32_t state = i;
        for (int round = 0; round < HASH_ROUNDS; round++) {
            state ^= rotate((keys[i] + round) * 0xcc9e2d51, 15) * 0x1b873593;
            state = rotate(state, 13) * 5 + 0xe6546b64;
        }
        output[i] = state ^ state >> 16;
    }
}

void host_random(uint32_t* restrict output, const uint64_t* restrict seeds) {
    for (int i = 0; i < RANDOM_STREAMS; i++) {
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
}

static void order_pairs(uint32_t* restrict low, uint32_t* restrict high, int count) {
    for (int i = 0; i < count; i++) {
        uint32_t a = low[i], b = high[i];
        low[i] = a < b ? a : b;
        high[i] = a < b ? b : a;
    }
}

// The GPU's bitonic network.
void host_sort(uint32_t* restrict output, const uint32_t* restrict input) {
    memcpy(output, input, SORT_COUNT * sizeof *output);
    for (uint32_t* keys = output; keys < output + SORT_COUNT; keys += SORT_SEGMENT) {
        for (int size = 2; size <= SORT_SEGMENT; size *= 2) {
            for (int gap = size / 2; gap > 0; gap /= 2) {
                for (int i = 0; i < SORT_SEGMENT; i += 2 * gap) {
                    int down = i & size ? gap : 0;
                    order_pairs(&keys[i + down], &keys[i + gap - down], gap);
                }
            }
        }
    }
}

void host_search(int* restrict output, const uint32_t* restrict table,
                 const uint32_t* restrict keys) {
    for (int i = 0; i < SEARCH_COUNT; i++) {
        int low = 0, high = SEARCH_TABLE_SIZE;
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
}

void host_spmv(float* restrict output, const int* restrict row_starts, const int* restrict columns,
               const float* restrict values, const float* restrict vector) {
    for (int row = 0; row < SPARSE_ROWS; row++) {
        float sum = 0;
        for (int i = row_starts[row]; i < row_starts[row + 1]; i++) {
            sum += values[i] * vector[columns[i]];
        }
        output[row] = sum;
    }
}

// One thread needs no atomic instruction.
void host_atomics(uint32_t* restrict output, const uint32_t* restrict bins,
                  const uint32_t* restrict weights) {
    for (int i = 0; i < SCATTER_COUNT; i++) output[bins[i]] += weights[i];
}

static int least(int a, int b) { return a < b ? a : b; }

void host_scratch(int* restrict output, const Word* restrict firsts, const Word* restrict seconds) {
    for (int pair = 0; pair < WORD_PAIRS; pair++) {
        const Word *a = &firsts[pair], *b = &seconds[pair];
        int row[LONGEST_WORD + 1];
        for (int j = 0; j <= b->length; j++) row[j] = j;
        for (int i = 0; i < a->length; i++) {
            int diagonal = row[0]++;
            for (int j = 0; j < b->length; j++) {
                int replaced = diagonal + (a->letters[i] != b->letters[j]);
                diagonal = row[j + 1];
                row[j + 1] = least(replaced, least(row[j], diagonal) + 1);
            }
        }
        output[pair] = row[b->length];
    }
}

void host_transpose(float* restrict output, const float* restrict input) {
    enum { BLOCK = 8 };
    for (int top = 0; top < TRANSPOSE_SIZE; top += BLOCK) {
        for (int left = 0; left < TRANSPOSE_SIZE; left += BLOCK) {
            for (int y = top; y < top + BLOCK; y++) {
                for (int x = left; x < left + BLOCK; x++) {
                    output[y * TRANSPOSE_SIZE + x] = input[x * TRANSPOSE_SIZE + y];
                }
            }
        }
    }
}

void host_convolution(float* restrict output, const float* restrict image,
                      const float* restrict filter) {
    for (int y = 0; y <= IMAGE_SIZE - FILTER_SIZE; y++) {
        for (int x = 0; x <= IMAGE_SIZE - FILTER_SIZE; x++) {
            float sum = 0;
            for (int i = 0; i < FILTER_SIZE; i++) {
                for (int j = 0; j < FILTER_SIZE; j++) {
                    sum += image[(y + i) * IMAGE_SIZE + x + j] * filter[i * FILTER_SIZE + j];
                }
            }
            output[y * IMAGE_SIZE + x] = sum;
        }
    }
}

void host_scan(uint32_t* restrict output, const uint32_t* restrict input) {
    for (int start = 0; start < SCAN_COUNT; start += SCAN_SEGMENT) {
        uint32_t sum = 0;
        for (int i = start; i < start + SCAN_SEGMENT; i++) output[i] = sum += input[i];
    }
}

void host_bytes(uint8_t* restrict output, const uint8_t* restrict pixels) {
    for (int i = 0; i < PIXEL_COUNT; i++) {
        output[i] = (77 * pixels[3 * i] + 150 * pixels[3 * i + 1] + 29 * pixels[3 * i + 2]) >> 8;
    }
}
