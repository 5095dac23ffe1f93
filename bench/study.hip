// Long programs to fast-forward, sample and checkpoint. The first argument names one, and the
// second is its length.

#include "common.hpp"

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

constexpr int TILE = 16, GROUP = 256;

__device__ size_t item() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

// C = A B, for an A and a B with any strides.
__global__ void multiply(float* c, const float* a, int2 a_strides, const float* b, int2 b_strides,
                         int depth) {
    __shared__ float left[TILE][TILE + 1], right[TILE][TILE + 1];
    int x = threadIdx.x, y = threadIdx.y;
    int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int first = 0; first < depth; first += TILE) {
        left[y][x] = a[row * a_strides.x + (first + x) * a_strides.y];
        right[y][x] = b[(first + y) * b_strides.x + column * b_strides.y];
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[y][k] * right[k][x];
        __syncthreads();
    }
    c[row * gridDim.x * TILE + column] = sum;
}

__global__ void keep_where_positive(float* values, const float* gate) {
    if (gate[item()] <= 0) values[item()] = 0;
}

// y = a x + b y
__global__ void combine(float* y, float a, const float* x, float b) {
    y[item()] = a * x[item()] + b * y[item()];
}

__global__ void dot(float* parts, const float* x, const float* y) {
    __shared__ float sums[GROUP];
    sums[threadIdx.x] = x[item()] * y[item()];
    for (int half = GROUP / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    if (threadIdx.x == 0) parts[blockIdx.x] = sums[0];
}

__global__ void laplace(float* y, const float* x, int side) {
    int i = item(), row = i / side, column = i % side;
    y[i] = 4 * x[i] - (column ? x[i - 1] : 0) - (column + 1 < side ? x[i + 1] : 0) -
           (row ? x[i - side] : 0) - (row + 1 < side ? x[i + side] : 0);
}

// Words that no compression shrinks.
__global__ void scramble(uint64_t* words) {
    uint64_t word = (item() + words[item()] + 1) * 0x9E3779B97F4A7C15;
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9;
    words[item()] = word ^ word >> 27;
}

struct Array {
    float* data;
    int groups;

    explicit Array(int count, float scale = 0) : groups(count / GROUP) {
        std::vector<float> values(count);
        for (float& value : values) value = scale * (std::rand() / float(RAND_MAX) - 0.5f);
        CHECK(hipMalloc(&data, count * sizeof(float)));
        CHECK(hipMemcpy(data, values.data(), count * sizeof(float), hipMemcpyHostToDevice));
    }
    operator float*() const { return data; }
};

double dot_product(const Array& parts, const Array& x, const Array& y) {
    dot<<<x.groups, GROUP>>>(parts, x, y);
    std::vector<float> sums(x.groups);
    CHECK(hipMemcpy(sums.data(), parts, sums.size() * sizeof(float), hipMemcpyDeviceToHost));
    double sum = 0;
    for (float part : sums) sum += part;
    return sum;
}

// Gradient descent on a perceptron of two layers, with eight batches in turn.
void train(int steps) {
    constexpr int BATCH = 128, IN = 256, HIDDEN = 256, OUT = 64, BATCHES = 8;
    Array inputs(BATCHES * BATCH * IN, 1), targets(BATCHES * BATCH * OUT, 1), parts(GROUP);
    Array first(IN * HIDDEN, 0.1f), second(HIDDEN * OUT, 0.1f), hidden(BATCH * HIDDEN);
    Array error(BATCH * OUT), back(BATCH * HIDDEN), change1(IN * HIDDEN), change2(HIDDEN * OUT);
    auto product = [](float* c, int rows, int columns, int depth, float* a, bool a_turned, float* b,
                      bool b_turned) {
        multiply<<<dim3(columns / TILE, rows / TILE), dim3(TILE, TILE)>>>(
            c, a, a_turned ? int2(1, rows) : int2(depth, 1), b,
            b_turned ? int2(1, depth) : int2(columns, 1), depth);
    };
    for (int step = 0; step < steps; step++) {
        float* input = inputs + step % BATCHES * BATCH * IN;
        product(hidden, BATCH, HIDDEN, IN, input, false, first, false);
        keep_where_positive<<<hidden.groups, GROUP>>>(hidden, hidden);
        product(error, BATCH, OUT, HIDDEN, hidden, false, second, false);
        combine<<<error.groups, GROUP>>>(error, -1, targets + step % BATCHES * BATCH * OUT, 1);
        product(change2, HIDDEN, OUT, BATCH, hidden, true, error, false);
        product(back, BATCH, HIDDEN, OUT, error, false, second, true);
        keep_where_positive<<<back.groups, GROUP>>>(back, hidden);
        product(change1, IN, HIDDEN, BATCH, input, true, back, false);
        combine<<<first.groups, GROUP>>>(first, -0.002f, change1, 1);
        combine<<<second.groups, GROUP>>>(second, -0.002f, change2, 1);
        if (step % 10 == 9) std::printf("loss %.9g\n", dot_product(parts, error, error));
    }
}

// Conjugate gradients on Poisson's equation.
void solve(int iterations, int side) {
    int count = side * side;
    Array x(count), residual(count, 1), direction(count), image(count), parts(count / GROUP);
    double norm = dot_product(parts, residual, residual), turn = 0;
    for (int iteration = 0; iteration < iterations; iteration++) {
        combine<<<x.groups, GROUP>>>(direction, 1, residual, turn);
        laplace<<<x.groups, GROUP>>>(image, direction, side);
        double length = norm / dot_product(parts, direction, image), earlier = norm;
        combine<<<x.groups, GROUP>>>(x, length, direction, 1);
        combine<<<x.groups, GROUP>>>(residual, -length, image, 1);
        norm = dot_product(parts, residual, residual);
        turn = norm / earlier;
    }
    std::printf("residual %.9g\n", std::sqrt(norm));
}

// Kernel 0 fills so many MiB, and kernel 1 is tiny.
void fill(size_t mebibytes) {
    uint64_t *words, last;
    size_t count = (mebibytes << 20) / sizeof *words;
    CHECK(hipMalloc(&words, count * sizeof *words));
    scramble<<<count / GROUP, GROUP>>>(words);
    scramble<<<1, GROUP>>>(words + count - GROUP);
    CHECK(hipMemcpy(&last, words + count - 1, sizeof last, hipMemcpyDeviceToHost));
    std::printf("%lx\n", last);
}

int main(int, char** arguments) {
    std::string name = arguments[1];
    int length = std::atoi(arguments[2]);
    if (name == "train") train(length);
    if (name == "solve") solve(length, 512);
    if (name == "solve-large") solve(length, 1024);
    if (name == "fill") fill(length);
    CHECK(hipGetLastError());
}
