// `matrix_cores f16|f32 ROUNDS [warm-up]` times a product on the matrix cores, with f32 sums.

#include "product.hpp"

// A work-group makes a tile of the output, and each of its four waves two by two blocks of that.
constexpr int TILE = 128, BLOCK = 32, DEPTH = 32, GROUP = 256, PADDING = 4;

typedef _Float16 Halves __attribute__((ext_vector_type(4)));
typedef float Sums __attribute__((ext_vector_type(16)));

__device__ Sums multiply_add(Halves a, Halves b, Sums sums) {
    return __builtin_amdgcn_mfma_f32_32x32x8f16(a, b, sums, 0, 0, 0);
}

__device__ Sums multiply_add(float a, float b, Sums sums) {
    return __builtin_amdgcn_mfma_f32_32x32x2f32(a, b, sums, 0, 0, 0);
}

// `Operand` is as much of a row of `a`, or of a column of `b`, as one lane gives an instruction.
template <typename Input, typename Operand>
__global__ __launch_bounds__(GROUP) void gemm(float* output, const Input* a, const Input* b) {
    constexpr int HELD = sizeof(Operand) / sizeof(Input), PIECE = 16 / sizeof(Input);
    typedef Input Piece __attribute__((ext_vector_type(PIECE)));
    alignas(Operand) __shared__ Input rows[TILE][DEPTH + PADDING], columns[TILE][DEPTH + PADDING];
    int top = blockIdx.y * TILE, left = blockIdx.x * TILE;
    int place = threadIdx.x % BLOCK, half = threadIdx.x / BLOCK % 2, wave = threadIdx.x / warpSize;
    int wave_top = wave / 2 * 2 * BLOCK, wave_left = wave % 2 * 2 * BLOCK;
    Sums sums[2][2] = {};
    for (int start = 0; start < SIZE; start += DEPTH) {
        for (int i = threadIdx.x * PIECE; i < TILE * DEPTH; i += GROUP * PIECE) {
            Piece of_a = *(const Piece*)&a[(top + i / DEPTH) * SIZE + start + i % DEPTH];
            Piece of_b = *(const Piece*)&b[(start + i / TILE) * SIZE + left + i % TILE];
            for (int j = 0; j < PIECE; j++) {
                rows[i / DEPTH][i % DEPTH + j] = of_a[j];
                columns[i % TILE + j][i / TILE] = of_b[j];
            }
        }
        __syncthreads();
        for (int step = 0; step < DEPTH; step += 2 * HELD) {
            int k = step + half * HELD;
            for (int y = 0; y < 2; y++) {
                for (int x = 0; x < 2; x++) {
                    auto row = *(const Operand*)&rows[wave_top + y * BLOCK + place][k];
                    auto column = *(const Operand*)&columns[wave_left + x * BLOCK + place][k];
                    sums[y][x] = multiply_add(row, column, sums[y][x]);
                }
            }
        }
        __syncthreads();
    }
    for (int y = 0; y < 2; y++) {
        for (int x = 0; x < 2; x++) {
            for (int i = 0; i < 16; i++) {
                int row = top + wave_top + y * BLOCK + i / 4 * 8 + half * 4 + i % 4;
                output[row * SIZE + left + wave_left + x * BLOCK + place] = sums[y][x][i];
            }
        }
    }
}

template <typename Input, typename Operand>
void time_gemm(Method method) {
    time_product<Input>(method, [](float* output, const Input* a, const Input* b) {
        gemm<Input, Operand><<<dim3(SIZE / TILE, SIZE / TILE), GROUP>>>(output, a, b);
    });
}

int main(int argc, char** argv) {
    return run_chosen({{"f16", time_gemm<_Float16, Halves>}, {"f32", time_gemm<float, float>}},
                      argc, argv);
}
