// Lets a case run another case of the same program in a new process.

#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include "../../hip/programs/cases.hpp"

inline void expect_success_of(pid_t child) {
    int status;
    EXPECT(waitpid(child, &status, 0) == child);
    EXPECT(status == 0);
}

// The child reads `message` from its standard input, with received().
template <typename Message>
void run_in_child(const char* name, const Message& message) {
    int ends[2];
    EXPECT(pipe(ends) == 0 && write(ends[1], &message, sizeof message) == sizeof message);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[0], STDIN_FILENO);
        execl("/proc/self/exe", "child", name, nullptr);
        _exit(127);
    }
    expect_success_of(child);
}

template <typename Message>
Message received() {
    Message message;
    EXPECT(read(STDIN_FILENO, &message, sizeof message) == sizeof message);
    return message;
}

constexpr int COUNT = 1 << 20;
constexpr size_t BYTES = COUNT * sizeof(uint32_t);

__global__ void fill(uint32_t* data, uint32_t seed) {
    data[global_index()] = scramble(seed + global_index());
}

__global__ void copy(uint32_t* to, const uint32_t* from) { to[global_index()] = from[global_index()]; }

// These two reach COUNT words at `data` from kernels on the current GPU.
inline void write_pattern(void* data, uint32_t seed) {
    fill<<<COUNT / 256, 256>>>(static_cast<uint32_t*>(data), seed);
    CHECK(hipDeviceSynchronize());
}

inline void expect_pattern(const void* data, uint32_t seed) {
    DeviceArray<uint32_t> seen(COUNT);
    copy<<<COUNT / 256, 256>>>(seen.data, static_cast<const uint32_t*>(data));
    expect_each(seen.read(), [=](size_t i) { return scramble(seed + i); });
}

inline size_t free_memory() {
    size_t available, total;
    CHECK(hipMemGetInfo(&available, &total));
    return available;
}
