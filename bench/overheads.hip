// `overheads launches|waits|idle|endless` does nothing useful with the GPU, in ways that cost time.

#include <unistd.h>

#include <csignal>
#include <string>

#include "common.hpp"

__global__ void empty() {}

__global__ void churn(uint32_t* state, uint64_t steps) {
    uint32_t value = *state;
    for (uint64_t step = 0; step < steps; step++) value = value * value + threadIdx.x + 1;
    *state = value;
}

void launch_empty(int count, bool wait_for_each) {
    for (int launch = 0; launch < count; launch++) {
        empty<<<1, 1>>>();
        if (wait_for_each) CHECK(hipDeviceSynchronize());
    }
    CHECK(hipGetLastError());
    CHECK(hipDeviceSynchronize());
}

// Prints the seconds for one empty launch, in each of 21 batches.
void launches() {
    constexpr int BATCHES = 21, COUNT = 1000;
    for (bool wait_for_each : {false, true}) {
        std::printf(wait_for_each ? "], \"each awaited\": [" : "{\"queued\": [");
        for (int batch = 0; batch < BATCHES; batch++) {
            double seconds = seconds_for([&] { launch_empty(COUNT, wait_for_each); });
            std::printf("%s%.9f", batch ? ", " : "", seconds / COUNT);
        }
    }
    std::puts("]}");
}

// Prints the share of a core that this process uses in each way of waiting for a long kernel.
void waits() {
    uint32_t* state;
    hipStream_t stream;
    hipEvent_t event;
    CHECK(hipMalloc(&state, sizeof *state));
    CHECK(hipStreamCreate(&stream));
    CHECK(hipEventCreate(&event));

    uint64_t steps = 1 << 16;
    auto launch = [&] { churn<<<1, 64, 0, stream>>>(state, steps); };
    while (seconds_for([&] { launch(), CHECK(hipDeviceSynchronize()); }) < 0.7) steps *= 2;

    auto share = [&](auto wait) {
        double start = now(CLOCK_PROCESS_CPUTIME_ID);
        double seconds = seconds_for([&] { launch(), CHECK(wait()); });
        return (now(CLOCK_PROCESS_CPUTIME_ID) - start) / seconds;
    };
    uint32_t result;
    std::printf("{\"hipDeviceSynchronize\": %f, ", share(hipDeviceSynchronize));
    std::printf("\"hipStreamSynchronize\": %f, ",
                share([&] { return hipStreamSynchronize(stream); }));
    std::printf("\"hipEventSynchronize\": %f, ", share([&] {
                    CHECK(hipEventRecord(event, stream));
                    return hipEventSynchronize(event);
                }));
    std::printf("\"hipMemcpy\": %f}\n", share([&] {
                    return hipMemcpy(&result, state, sizeof result, hipMemcpyDeviceToHost);
                }));
}

// Keeps its queues open, with no work in them, until standard input ends.
void idle() {
    std::puts("idle");
    std::fflush(stdout);
    std::getchar();
}

// Waits for a kernel that does not end, and ignores requests to end.
void endless() {
    uint32_t* state;
    CHECK(hipMalloc(&state, sizeof *state));
    std::signal(SIGINT, SIG_IGN);
    std::signal(SIGTERM, SIG_IGN);
    churn<<<1, 64>>>(state, -1);
    std::printf("ready %d\n", getpid());
    std::fflush(stdout);
    CHECK(hipDeviceSynchronize());
}

int main(int argc, char** argv) {
    std::string part = argc == 2 ? argv[1] : "";
    launch_empty(1, true);
    if (part == "launches") {
        launches();
    } else if (part == "waits") {
        waits();
    } else if (part == "idle") {
        idle();
    } else if (part == "endless") {
        endless();
    } else {
        std::fprintf(stderr, "usage: %s launches|waits|idle|endless\n", argv[0]);
        return EXIT_FAILURE;
    }
}
