/* Lets a wrapper be written as a name and a list of types. Its parameters are p1, p2 and so on. */
#pragma once

#define PARAMETERS(...) EACH(DECLARED, __VA_ARGS__)
#define ARGUMENTS(...) EACH(PASSED, __VA_ARGS__)
#define DECLARED(type, name) type name
#define PASSED(type, name) name

/* Applies `F` to each type and the name of its parameter. */
#define EACH(F, ...) \
    FIFTEENTH(__VA_ARGS__, E14, E13, E12, E11, E10, E9, E8, E7, E6, E5, E4, E3, E2, E1) \
    (F, __VA_ARGS__)
#define FIFTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, chosen, ...) chosen
#define E1(F, a) F(a, p1)
#define E2(F, a, b) E1(F, a), F(b, p2)
#define E3(F, a, b, c) E2(F, a, b), F(c, p3)
#define E4(F, a, b, c, d) E3(F, a, b, c), F(d, p4)
#define E5(F, a, b, c, d, e) E4(F, a, b, c, d), F(e, p5)
#define E6(F, a, b, c, d, e, f) E5(F, a, b, c, d, e), F(f, p6)
#define E7(F, a, b, c, d, e, f, g) E6(F, a, b, c, d, e, f), F(g, p7)
#define E8(F, a, b, c, d, e, f, g, h) E7(F, a, b, c, d, e, f, g), F(h, p8)
#define E9(F, a, b, c, d, e, f, g, h, i) E8(F, a, b, c, d, e, f, g, h), F(i, p9)
#define E10(F, a, b, c, d, e, f, g, h, i, j) E9(F, a, b, c, d, e, f, g, h, i), F(j, p10)
#define E11(F, a, b, c, d, e, f, g, h, i, j, k) E10(F, a, b, c, d, e, f, g, h, i, j), F(k, p11)
#define E12(F, a, b, c, d, e, f, g, h, i, j, k, l) \
    E11(F, a, b, c, d, e, f, g, h, i, j, k), F(l, p12)
#define E13(F, a, b, c, d, e, f, g, h, i, j, k, l, m) \
    E12(F, a, b, c, d, e, f, g, h, i, j, k, l), F(m, p13)
#define E14(F, a, b, c, d, e, f, g, h, i, j, k, l, m, n) \
    E13(F, a, b, c, d, e, f, g, h, i, j, k, l, m), F(n, p14)

/* HIP has a twin of many functions, in which the null stream is the calling thread's own.
 * `WRAPPER` takes a name and what the null stream means. */
#define ALONE(WRAPPER, name, ...) WRAPPER(name, NULL, __VA_ARGS__)
#define TWINS(WRAPPER, name, ...) \
    WRAPPER(name, NULL, __VA_ARGS__) WRAPPER(name##_spt, hipStreamPerThread, __VA_ARGS__)

static inline hipStream_t resolved(hipStream_t stream, hipStream_t null_stream)
{
    return stream == hipStreamLegacy ? NULL : stream ?: null_stream;
}
