// Integer and floating-point arithmetic and the device maths library, against the host's.

#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>

#include <cmath>
#include <limits>

#include "cases.hpp"

constexpr int COUNT = 4096;

template <typename To, typename From>
__host__ __device__ To bits_as(From from) {
    To to;
    __builtin_memcpy(&to, &from, sizeof to);
    return to;
}

// Random bits of random length, so that small numbers are as common as large ones.
__host__ __device__ inline uint64_t integer(int i) {
    return (uint64_t(scramble(i)) << 32 | scramble(~i)) >> scramble(i + COUNT) % 64;
}

template <typename T>
void expect_integer_operators() {
    expect_same_as_host(COUNT, [](int i) {
        T a = i & 1 ? integer(i) : -integer(i), b = i & 2 ? integer(3 * i) : -integer(3 * i);
        if (b == 0 || b == T(-1)) b = 7;
        uint64_t results[] = {uint64_t(a / b), uint64_t(a % b), uint64_t(a) * uint64_t(b),
                              uint64_t(a >> i % (8 * sizeof a)), uint64_t(a < b ? a : b)};
        uint64_t digest = 0;
        for (uint64_t result : results) digest = digest * 1000003 + result;
        return digest;
    });
}

CASE(integer_operators_of_every_width) {
    expect_integer_operators<int8_t>();
    expect_integer_operators<uint16_t>();
    expect_integer_operators<int32_t>();
    expect_integer_operators<uint32_t>();
    expect_integer_operators<int64_t>();
    expect_integer_operators<uint64_t>();
}

CASE(integer_intrinsics) {
    auto counts = [] __device__(int i) {
        uint64_t x = integer(i) | 1ull << i % 64;
        return __popcll(x) << 16 | __clzll(x) << 8 | __ffsll((unsigned long long)x);
    };
    expect_each(on_gpu<int>(COUNT, counts), [](int i) {
        uint64_t x = integer(i) | 1ull << i % 64;
        return __builtin_popcountll(x) << 16 | __builtin_clzll(x) << 8 | __builtin_ffsll(x);
    });
    auto high = [] __device__(int i) { return __umul64hi(~integer(i), ~integer(i + 1)); };
    expect_each(on_gpu<uint64_t>(COUNT, high), [](int i) {
        return __uint128_t(~integer(i)) * ~integer(i + 1) >> 64;
    });
}

// Any bit pattern is an operand: denormals, infinities and NaNs too. Every second pair has the
// same exponent, so that sums cancel.
template <typename T, typename Bits, typename Operator>
void expect_exact(Operator apply) {
    expect_same_as_host(COUNT, [=](int i) {
        Bits a = uint64_t(scramble(i)) << 32 | scramble(~i), b = a * 0x9e3779b97f4a7c15;
        if (i % 2) b = a ^ b >> 12;
        if (i % 16 == 0) a >>= 9;
        T result = apply(bits_as<T>(a), bits_as<T>(b));
        return result == result ? bits_as<Bits>(result) : Bits(-1);
    });
}

template <typename T, typename Bits>
void expect_exact_operators() {
    expect_exact<T, Bits>([](T a, T b) { return a - b; });
    expect_exact<T, Bits>([](T a, T b) { return a * b; });
    expect_exact<T, Bits>([](T a, T b) { return a < b ? a : -b; });
}

CASE(f16_arithmetic_is_exact) { expect_exact_operators<_Float16, uint16_t>(); }

CASE(f32_arithmetic_is_exact) {
    expect_exact_operators<float, uint32_t>();
    expect_exact<float, uint32_t>([](float a, float b) { return a / b; });
    expect_exact<float, uint32_t>([](float a, float b) { return fmaf(a, b, -a); });
    expect_exact<float, uint32_t>([](float a, float b) { return fmodf(a, b); });
    expect_exact<float, uint32_t>([](float a, float b) { return floorf(a) + rintf(b); });
}

CASE(f64_arithmetic_is_exact) {
    expect_exact_operators<double, uint64_t>();
    expect_exact<double, uint64_t>([](double a, double b) { return a / b; });
    expect_exact<double, uint64_t>([](double a, double b) { return fma(a, b, -a); });
    expect_exact<double, uint64_t>([](double a, double b) { return ceil(a) + trunc(b); });
}

CASE(packed_f16_arithmetic) {
    auto packed = [] __device__(int i) {
        __half2 a = __floats2half2_rn(i % 32, i % 7), b = __floats2half2_rn(0.25f, i % 13);
        __half2 result = __hfma2(a, b, __hadd2(a, __lowhigh2highlow(b)));
        return __low2float(result) + 1000 * __high2float(result);
    };
    expect_each(on_gpu<float>(COUNT, packed), [](int i) {
        return i % 32 * 1.25f + i % 13 + 1000 * (i % 7 * (i % 13 + 1) + 0.25f);
    });
}

CASE(conversions_round_as_on_the_host) {
    expect_same_as_host(COUNT, [](int i) { return float(int64_t(-integer(i))); });
    expect_same_as_host(COUNT, [](int i) { return float(double(integer(i))); });
    expect_same_as_host(COUNT, [](int i) { return float(_Float16(int(scramble(i)) * 0x1p-16f)); });
    expect_same_as_host(COUNT, [](int i) { return int64_t(double(integer(i)) * -0.37); });
    expect_same_as_host(COUNT, [](int i) { return uint32_t(float(scramble(i)) * 0.37f); });
}

// Requires a function to be within `ulps` of the host's long double one between two bounds.
template <typename T, typename Function>
void expect_accurate(const char* name, Function function, long double (*reference)(long double),
                     double low, double high, double ulps) {
    std::mt19937_64 generator(1);
    std::vector<T> inputs(COUNT);
    for (T& x : inputs) x = std::uniform_real_distribution<T>(low, high)(generator);
    DeviceArray<T> array(inputs);
    auto outputs = on_gpu<T>(COUNT, [=, x = array.data] __device__(int i) {
        return function(x[i]);
    });
    for (int i = 0; i < COUNT; i++) {
        long double exact = reference(inputs[i]);
        long double ulp = ldexpl(std::numeric_limits<T>::epsilon(), ilogbl(exact));
        if (!(fabsl(outputs[i] - exact) <= ulps * ulp)) {
            fail(name, "(", inputs[i], ") is ", outputs[i], ", not ", exact);
        }
    }
}

// The limits are those of OpenCL's full profile, which the device library is written to meet.
#define EXPECT_ACCURATE(name, low, high, ulps) \
    expect_accurate<T>(#name, [] __device__(T x) { return name(x); }, name##l, low, high, ulps)

template <typename T>
void expect_accurate_library() {
    EXPECT_ACCURATE(sqrt, 0, 1e6, 3);
    EXPECT_ACCURATE(cbrt, -1e6, 1e6, 2);
    EXPECT_ACCURATE(exp, -80, 80, 3);
    EXPECT_ACCURATE(expm1, -1, 1, 3);
    EXPECT_ACCURATE(log, 0, 4, 3);
    EXPECT_ACCURATE(log10, 0, 1e30, 3);
    EXPECT_ACCURATE(sin, -10, 10, 4);
    EXPECT_ACCURATE(cos, -1e30, 1e30, 4);
    EXPECT_ACCURATE(tan, -1e4, 1e4, 5);
    EXPECT_ACCURATE(asin, -1, 1, 4);
    EXPECT_ACCURATE(atan, -20, 20, 5);
    EXPECT_ACCURATE(tanh, -5, 5, 5);
    EXPECT_ACCURATE(erf, -4, 4, 16);
    EXPECT_ACCURATE(tgamma, 0.1, 30, 16);
    expect_accurate<T>("pow", [] __device__(T x) { return pow(x, x); },
                       [](long double x) { return powl(x, x); }, 0, 20, 16);
}

CASE(f32_maths_library) { expect_accurate_library<float>(); }

CASE(f64_maths_library) { expect_accurate_library<double>(); }
