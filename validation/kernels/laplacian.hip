// The seven-point Laplacian of AMD's lab notes, on a grid of doubles with x fastest.

#include "common.hpp"

#define ARGUMENTS double *f, const double *u, int nx, int ny, int nz, double side, double centre

KERNEL k1_1(ARGUMENTS) {
    int i = thread_index(), j = blockIdx.y * blockDim.y + threadIdx.y;
    int k = blockIdx.z * blockDim.z + threadIdx.z;
    if (i == 0 || i >= nx - 1 || j == 0 || j >= ny - 1 || k == 0 || k >= nz - 1) return;
    int plane = nx * ny;
    size_t at = i + nx * j + plane * k;
    f[at] = u[at] * centre + (u[at - 1] + u[at + 1]) * side + (u[at - nx] + u[at + nx]) * side +
            (u[at - plane] + u[at + plane]) * side;
}

// A thread has ROWS points along y, and loads in the order of the addresses.
template <int ROWS, bool NONTEMPORAL>
__device__ void tiled(ARGUMENTS) {
    int i = thread_index(), j = ROWS * (blockIdx.y * blockDim.y + threadIdx.y);
    int k = blockIdx.z * blockDim.z + threadIdx.z;
    if (i == 0 || i >= nx - 1 || j >= ny - 1 || k == 0 || k >= nz - 1) return;
    int plane = nx * ny;
    size_t at = i + nx * j + plane * k;
    double sums[ROWS] = {}, own = 0;
    for (int row = 0; row < ROWS; row++) sums[row] += u[at - plane + row * nx] * side;
    sums[0] += j > 0 ? u[at - nx] * side : 0;
    for (int row = 0; row < ROWS; row++) {
        sums[row] += u[at - 1 + row * nx] * side;
        own = u[at + row * nx];
        sums[row] += own * centre;
        sums[row] += u[at + 1 + row * nx] * side;
        if (row > 0) sums[row - 1] += own * side;
        if (row < ROWS - 1) sums[row + 1] += own * side;
    }
    sums[ROWS - 1] += j < ny - ROWS ? u[at + ROWS * nx] * side : 0;
    for (int row = 0; row < ROWS; row++) sums[row] += u[at + plane + row * nx] * side;
    for (int row = 0; row < ROWS; row++) {
        if (j + row == 0 || j + row >= ny - 1) continue;
        if (NONTEMPORAL)
            __builtin_nontemporal_store(sums[row], &f[at + row * nx]);
        else
            f[at + row * nx] = sums[row];
    }
}

#define TILED(name, rows, largest_block, nontemporal)                  \
    KERNEL __launch_bounds__(largest_block) name##_##rows(ARGUMENTS) { \
        tiled<rows, nontemporal>(f, u, nx, ny, nz, side, centre);      \
    }

TILED(k3, 1, 1024, false)
TILED(k3, 4, 1024, false)
TILED(k3, 16, 1024, false)
TILED(k4, 2, 256, false)
TILED(k4, 8, 256, false)
TILED(k5, 8, 256, true)
