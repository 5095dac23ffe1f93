// What every random program starts with: operations that are defined, and have one right result,
// for all operands; and the code that runs a program on the host and on the GPU.

#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <random>
#include <type_traits>

#define BOTH __host__ __device__ inline
#define GENERIC template <typename T> BOTH

using i8 = int8_t;
using u8 = uint8_t;
using i16 = int16_t;
using u16 = uint16_t;
using i32 = int32_t;
using u32 = uint32_t;
using i64 = int64_t;
using u64 = uint64_t;
using f16 = _Float16;
using f32 = float;
using f64 = double;

template <typename T>
constexpr int WIDTH = 8 * sizeof(T);

// An unsigned type that holds T and is not promoted to int, so that its arithmetic wraps.
template <typename T>
using Wrapping = std::conditional_t<sizeof(T) == 8, u64, u32>;

GENERIC T add(T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); }
GENERIC T subtract(T a, T b) { return Wrapping<T>(a) - Wrapping<T>(b); }
GENERIC T multiply(T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); }
GENERIC T shift_left(T a, T b) { return Wrapping<T>(a) << (b & (WIDTH<T> - 1)); }
GENERIC T shift_right(T a, T b) { return a >> (b & (WIDTH<T> - 1)); }
GENERIC T smaller(T a, T b) { return a < b ? a : b; }
GENERIC T larger(T a, T b) { return a > b ? a : b; }
GENERIC T magnitude(T a) { return a < 0 ? subtract(T(0), a) : a; }
GENERIC T count_ones(T a) { return __builtin_popcountll(std::make_unsigned_t<T>(a)); }
GENERIC T leading_zeros(T a) { return a ? __builtin_clzll(std::make_unsigned_t<T>(a)) : 64; }
GENERIC T trailing_zeros(T a) { return a ? __builtin_ctzll(a) : -1; }
GENERIC T reverse_bits(T a) { return __builtin_bitreverse64(a) >> (64 - WIDTH<T>); }
GENERIC T reverse_bytes(T a) { return __builtin_bswap64(a) >> (64 - WIDTH<T>); }

// clang narrows unsigned divisions and wide products on the GPU, wrongly, if their operands are
// sign-extended. So those operands lose the top bit of each 32-bit word.
GENERIC T trimmed(T a) { return std::is_signed_v<T> ? a : a & 0x7fffffff7fffffff; }
GENERIC bool can_divide_by(T b) { return trimmed(b) != 0 && b != T(-1); }
GENERIC T quotient(T a, T b) { return can_divide_by(b) ? trimmed(a) / trimmed(b) : a; }
GENERIC T modulo(T a, T b) { return can_divide_by(b) ? trimmed(a) % trimmed(b) : a; }
GENERIC T multiply_high(T a, T b) { return __uint128_t(trimmed(a)) * trimmed(b) >> WIDTH<T>; }

GENERIC T rotate(T a, T b) {
    using Unsigned = std::make_unsigned_t<T>;
    return shift_left<Unsigned>(a, b) | shift_right<Unsigned>(a, subtract(T(0), b));
}

GENERIC T add_saturating(T a, T b) {
    T sum;
    if (!__builtin_add_overflow(a, b, &sum)) return sum;
    return b < 0 ? std::numeric_limits<T>::min() : std::numeric_limits<T>::max();
}

// Either zero may be the smaller of the two zeros; adding zero makes both positive.
GENERIC T minimum(T a, T b) { return fmin(a, b) + T(0); }
GENERIC T maximum(T a, T b) { return fmax(a, b) + T(0); }

// The code that clang makes for round() on the GPU loses the sign of a zero.
GENERIC T nearest(T a) { return round(a) + T(0); }

// The sign and payload of a NaN are unspecified, so they must not reach a result.
GENERIC T with_sign(T a, T b) { return b == b ? copysign(a, b) : a; }

GENERIC u64 bits_of(T value) {
    if constexpr (std::is_integral_v<T>) return value;
    u64 bits = 0;
    __builtin_memcpy(&bits, &value, sizeof value);
    return value == value ? bits : 1;
}

template <typename Integer, typename Float>
BOTH Integer to_integer(Float value) {
    constexpr Float lowest = std::numeric_limits<Integer>::min();
    constexpr Float highest = std::numeric_limits<Integer>::max();
    return value > lowest && value < highest ? Integer(value) : 0;
}

GENERIC void observe(u64& digest, T value) {
    digest = digest * 33 + (digest >> 47) + bits_of(value);
}

constexpr int ITEMS = 200, GROUP = 128, TABLE_SIZE = 256;

// A program's inputs: a table of each type.
struct Tables {
    u64 integers[TABLE_SIZE];
    f16 halves[TABLE_SIZE];
    f32 floats[TABLE_SIZE];
    f64 doubles[TABLE_SIZE];
};

using Program = u64 (*)(const Tables& tables, u32 item);

template <Program program>
__global__ void kernel(u64* digests, const Tables* __restrict__ tables) {
    u32 item = blockIdx.x * GROUP + threadIdx.x;
    if (item < ITEMS) digests[item] = program(*tables, item);
}

// Mostly numbers near one, so that results stay finite; otherwise any exponent, or an edge.
inline f64 random_real(std::mt19937_64& random, int largest_exponent) {
    const f64 edges[] = {0.0, -0.0, 1.0, -1.0, 0.5, 2.5, INFINITY, -INFINITY, NAN};
    int kind = random() % 16, range = kind < 3 ? largest_exponent + 12 : 6;
    if (kind == 0) return edges[random() % std::size(edges)];
    f64 fraction = i64(random()) * 0x1p-63;
    return std::ldexp(fraction, int(random() % (2 * range)) - range);
}

inline Tables random_tables(unsigned seed) {
    std::mt19937_64 random(seed);
    Tables tables;
    for (int i = 0; i < TABLE_SIZE; i++) {
        u64 bits = random(), shift = random() % 64, power = u64(1) << (shift | 7);
        const u64 integers[] = {bits, bits, bits >> shift, ~(bits >> shift), power, power - 1};
        tables.integers[i] = integers[random() % std::size(integers)];
        tables.halves[i] = f32(random_real(random, 15));
        tables.floats[i] = random_real(random, 127);
        tables.doubles[i] = random_real(random, 1023);
    }
    return tables;
}

inline void check(hipError_t error) {
    if (error != hipSuccess) std::puts(hipGetErrorString(error)), std::exit(EXIT_FAILURE);
}

template <Program program>
void compare(unsigned seed) {
    Tables tables = random_tables(seed), *device_tables;
    u64 digests[ITEMS], *device_digests;
    check(hipMalloc(&device_tables, sizeof tables));
    check(hipMalloc(&device_digests, sizeof digests));
    check(hipMemcpy(device_tables, &tables, sizeof tables, hipMemcpyHostToDevice));
    kernel<program><<<(ITEMS + GROUP - 1) / GROUP, GROUP>>>(device_digests, device_tables);
    check(hipGetLastError());
    check(hipMemcpy(digests, device_digests, sizeof digests, hipMemcpyDeviceToHost));
    check(hipFree(device_tables));
    check(hipFree(device_digests));

    u32 item = 0;
    while (item < ITEMS && digests[item] == program(tables, item)) item++;
    if (item == ITEMS) {
        std::printf("seed %u agrees\n", seed);
    } else {
        std::printf("seed %u differs, first in work-item %u\n", seed, item);
    }
    std::fflush(stdout);
}
