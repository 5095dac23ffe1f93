// Kernels in the manner of PolyBench, Parboil and Tango, as one whole program.

#include <random>

#include "host.hpp"

using In = const float* __restrict__;
using Out = float* __restrict__;
using Array = DeviceArray<float>;

constexpr int TILE = 16, SYR2K_DEPTH = 1024, BINS = 256;
constexpr float ALPHA = 1.5f, BETA = 1.2f;

__device__ inline int row_index() { return blockIdx.y * blockDim.y + threadIdx.y; }

KERNEL gemm(In a, In b, Out c, int n, float alpha, float beta) {
    __shared__ float tile_a[TILE][TILE], tile_b[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, column = thread_index(), row = row_index();
    float sum = 0;
    for (int first = 0; first < n; first += TILE) {
        tile_a[y][x] = row < n && first + x < n ? a[row * n + first + x] : 0;
        tile_b[y][x] = first + y < n && column < n ? b[(first + y) * n + column] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += tile_a[y][k] * tile_b[k][x];
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = alpha * sum + beta * c[row * n + column];
}

KERNEL syr2k(In a, In b, Out c, int n, int depth, float alpha, float beta) {
    __shared__ float a_rows[TILE][TILE], b_rows[TILE][TILE];
    __shared__ float a_columns[TILE][TILE], b_columns[TILE][TILE];
    int x = threadIdx.x, y = threadIdx.y, column = thread_index(), row = row_index();
    int other = blockIdx.x * TILE + y;
    float sum = 0;
    for (int first = 0; first < depth; first += TILE) {
        int k = first + x;
        a_rows[y][x] = row < n && k < depth ? a[row * depth + k] : 0;
        b_rows[y][x] = row < n && k < depth ? b[row * depth + k] : 0;
        a_columns[y][x] = other < n && k < depth ? a[other * depth + k] : 0;
        b_columns[y][x] = other < n && k < depth ? b[other * depth + k] : 0;
        __syncthreads();
        for (int k = 0; k < TILE; k++) {
            sum += a_rows[y][k] * b_columns[x][k] + b_rows[y][k] * a_columns[x][k];
        }
        __syncthreads();
    }
    if (row < n && column < n) c[row * n + column] = alpha * sum + beta * c[row * n + column];
}

KERNEL product(In a, In b, Out c, int n) {
    int column = thread_index(), row = row_index();
    if (row >= n || column >= n) return;
    float sum = 0;
    for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    c[row * n + column] = sum;
}

KERNEL by_rows(In a, In y, Out x, int n) {
    int i = thread_index();
    if (i >= n) return;
    float sum = 0;
    for (int j = 0; j < n; j++) sum += a[i * n + j] * y[j];
    x[i] += sum;
}

KERNEL by_columns(In a, In y, Out x, int n) {
    int j = thread_index();
    if (j >= n) return;
    float sum = 0;
    for (int i = 0; i < n; i++) sum += a[i * n + j] * y[i];
    x[j] += sum;
}

KERNEL convolve(In a, Out b, int n) {
    constexpr float WEIGHTS[3][3] = {{0.2f, 0.5f, -0.8f}, {-0.3f, 0.6f, -0.9f}, {0.4f, 0.7f, 0.1f}};
    int column = thread_index(), row = row_index();
    if (row < 1 || row >= n - 1 || column < 1 || column >= n - 1) return;
    float sum = 0;
    for (int down = -1; down <= 1; down++) {
        for (int right = -1; right <= 1; right++) {
            sum += WEIGHTS[down + 1][right + 1] * a[(row + down) * n + column + right];
        }
    }
    b[row * n + column] = sum;
}

// Abramowitz and Stegun, 26.2.17.
__device__ float normal_distribution(float d) {
    float t = 1 / (1 + 0.2316419f * fabsf(d));
    float series = t * (0.31938153f +
                        t * (-0.35656378f + t * (1.7814779f + t * (-1.821256f + t * 1.3302744f))));
    float tail = 0.39894228f * expf(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

KERNEL black_scholes(In prices, In strikes, In years, In volatilities, Out calls, Out puts,
                     float rate, int count) {
    int i = thread_index();
    if (i >= count) return;
    float price = prices[i], strike = strikes[i], time = years[i], volatility = volatilities[i];
    float spread = volatility * sqrtf(time);
    float d = (logf(price / strike) + (rate + volatility * volatility / 2) * time) / spread;
    float first = normal_distribution(d), second = normal_distribution(d - spread);
    float discounted = strike * expf(-rate * time);
    calls[i] = price * first - discounted * second;
    puts[i] = discounted * (1 - second) - price * (1 - first);
}

KERNEL histogram(const unsigned* __restrict__ data, unsigned* bins, int count) {
    int i = thread_index();
    if (i < count) atomicAdd(&bins[data[i] % BINS], 1u);
}

const dim3 SQUARE(TILE, TILE);

dim3 tiles_for(int n) { return dim3(blocks_for(n, TILE), blocks_for(n, TILE)); }

double time_gemm(int n, int) {
    Array a(n * n), b(n * n), c(n * n);
    return event_microseconds([&] { gemm<<<tiles_for(n), SQUARE>>>(a, b, c, n, ALPHA, BETA); });
}

double time_syr2k(int n, int) {
    Array a(n * SYR2K_DEPTH), b(n * SYR2K_DEPTH), c(n * n);
    return event_microseconds(
        [&] { syr2k<<<tiles_for(n), SQUARE>>>(a, b, c, n, SYR2K_DEPTH, ALPHA, BETA); });
}

double time_3mm(int n, int) {
    Array a(n * n), b(n * n), c(n * n), d(n * n), e(n * n), f(n * n), g(n * n);
    return event_microseconds([&] { product<<<tiles_for(n), SQUARE>>>(a, b, e, n); },
                              [&] { product<<<tiles_for(n), SQUARE>>>(c, d, f, n); },
                              [&] { product<<<tiles_for(n), SQUARE>>>(e, f, g, n); });
}

double time_mvt(int n, int block) {
    Array a(n * n), x(n), y(n);
    int blocks = blocks_for(n, block);
    return event_microseconds([&] { by_rows<<<blocks, block>>>(a, y, x, n); },
                              [&] { by_columns<<<blocks, block>>>(a, y, x, n); });
}

double time_2dconv(int n, int) {
    Array a(n * n), b(n * n);
    return event_microseconds([&] { convolve<<<tiles_for(n), SQUARE>>>(a, b, n); });
}

double time_black_scholes(int count, int block) {
    Array prices(count, 30), strikes(count, 35), years(count, 2), volatilities(count, 0.3f);
    Array calls(count), puts(count);
    return event_microseconds([&] {
        black_scholes<<<blocks_for(count, block), block>>>(prices, strikes, years, volatilities,
                                                           calls, puts, 0.02f, count);
    });
}

double time_histogram(int count, int block) {
    std::mt19937 random;
    std::vector<unsigned> values(count);
    for (unsigned& value : values) value = random();
    DeviceArray<unsigned> data(values), bins(BINS, 0);
    return event_microseconds(
        [&] { histogram<<<blocks_for(count, block), block>>>(data, bins, count); });
}

int main(int count, char** words) {
    Benchmarks benchmarks = {
        {"gemm", time_gemm},
        {"syr2k", time_syr2k},
        {"3mm", time_3mm},
        {"mvt", time_mvt},
        {"2dconv", time_2dconv},
        {"blackscholes", time_black_scholes},
        {"histogram", time_histogram},
    };
    return run_benchmarks(benchmarks, count, words);
}
