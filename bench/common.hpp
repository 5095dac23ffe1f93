// Error checks and clocks for the benchmark's HIP programs.

#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#define CHECK(call) check(call, #call)

inline void check(hipError_t error, const char* call) {
    if (error != hipSuccess) {
        std::fprintf(stderr, "%s: %s\n", call, hipGetErrorString(error));
        std::exit(EXIT_FAILURE);
    }
}

inline double now(clockid_t clock = CLOCK_MONOTONIC) {
    timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

template <typename Work>
double seconds_for(Work work) {
    double start = now();
    work();
    return now() - start;
}
