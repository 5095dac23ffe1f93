// Programs to fast-forward, checkpoint and sample. The first argument names one.
// Each prints digests of its results, which are integers and so the same however they are computed.

#include <hip/hip_runtime.h>

#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#include "../../../src/wavetank/include/wavetank.h"
#include "m5ops.h"

#define CHECK(call)                                                            \
    do {                                                                       \
        hipError_t error = (call);                                             \
        if (error != hipSuccess) {                                             \
            std::fprintf(stderr, "%s: %s\n", #call, hipGetErrorString(error)); \
            std::exit(EXIT_FAILURE);                                           \
        }                                                                      \
    } while (0)

using Words = std::vector<uint32_t>;
constexpr size_t COUNT = 1 << 15, BYTES = COUNT * sizeof(uint32_t);

__device__ size_t item() { return size_t(blockIdx.x) * blockDim.x + threadIdx.x; }

__global__ void stir(uint32_t* data, uint32_t salt) {
    data[item()] = data[item()] * 1664525 + salt;
}

__global__ void blend(uint32_t* output, const uint32_t* input) {
    output[item()] += input[(item() * 17 + 5) % COUNT] >> 3;
}

// How long it runs depends on its input.
__global__ void wander(uint32_t* data) {
    uint32_t value = data[item()];
    for (uint32_t steps = data[item() / 64 * 64] >> 8 & 15; steps; steps--)
        value = value * value + steps;
    __syncthreads();
    data[item()] = value + item();
}

__global__ void speak(uint32_t* data) {
    if (item() == 0) printf("the GPU has %u\n", data[0]);
    data[item()] += 1;
}

__global__ void enlist(uint32_t* list, uint32_t* length) { list[atomicAdd(length, 1)] = item(); }

template <typename... Arguments>
void launch(void (*kernel)(Arguments...), hipStream_t stream, std::common_type_t<Arguments>... all) {
    kernel<<<COUNT / 256, 256, 0, stream>>>(all...);
    CHECK(hipGetLastError());
}

void show(const char* what, const uint32_t* data) {
    uint32_t digest = 0;
    for (size_t i = 0; i < COUNT; i++) digest = digest * 31 + data[i];
    std::printf("%s %u\n", what, digest);
}

void fetch_and_show(const char* what, const uint32_t* device) {
    Words copy(COUNT);
    CHECK(hipMemcpy(copy.data(), device, BYTES, hipMemcpyDeviceToHost));
    show(what, copy.data());
}

uint32_t* upload(uint32_t seed) {
    Words words(COUNT);
    for (size_t i = 0; i < COUNT; i++) words[i] = seed + i * 2654435761u;
    uint32_t* device;
    CHECK(hipMalloc(&device, BYTES));
    CHECK(hipMemcpy(device, words.data(), BYTES, hipMemcpyHostToDevice));
    return device;
}

uint32_t setting(const char* name) { return std::getenv(name) ? std::atoi(std::getenv(name)) : 0; }

// Twelve kernels in one stream. The variables make it differ in ways that no command line shows.
void chain() {
    uint32_t *a = upload(1 + setting("SEED")), *b = upload(2);
    for (uint32_t round = 0; round < 4; round++) {
        if (round == 2) wavetank_checkpoint(), wavetank_region_begin("third round");
        launch(stir, 0, a, round + (round == 1) * setting("SALT"));
        if (round == 0 && setting("PEEK")) {
            CHECK(hipDeviceSynchronize());
            std::printf("peeked %u\n", a[COUNT / 2]);
        }
        launch(blend, 0, b, a);
        launch(wander, 0, b);
        if (round == 2) wavetank_region_end();
        std::printf("round %u\n", round);
    }
    fetch_and_show("a", a);
    fetch_and_show("b", b);
}

// Kernels 1 and 2 are gem5's work, and kernel 3 is on its other CPU.
void marked() {
    uint32_t* a = upload(1);
    launch(stir, 0, a, 0);
    CHECK(hipDeviceSynchronize());
    m5_reset_stats(0, 0);
    m5_work_begin(5, 0);
    launch(stir, 0, a, 1);
    launch(stir, 0, a, 2);
    m5_work_end(5, 0);
    CHECK(hipDeviceSynchronize());
    m5_dump_stats(0, 0);
    m5_switch_cpu();
    launch(stir, 0, a, 3);
    m5_switch_cpu();
    m5_checkpoint(0, 0);
    launch(stir, 0, a, 4);
    fetch_and_show("a", a);
}

// Two streams with events and copies, and a third from kernel 12 on.
void streams() {
    hipStream_t lanes[3];
    hipEvent_t stirred;
    CHECK(hipEventCreate(&stirred));
    for (int i = 0; i < 2; i++) CHECK(hipStreamCreate(&lanes[i]));
    uint32_t *a = upload(1), *b = upload(2), *c = upload(3), *pinned;
    CHECK(hipHostMalloc(&pinned, BYTES));
    for (uint32_t round = 0; round < 6; round++) {
        if (round == 3) CHECK(hipStreamCreate(&lanes[2]));
        hipStream_t other = lanes[round < 3 ? 1 : 2];
        launch(stir, lanes[0], a, round);
        CHECK(hipEventRecord(stirred, lanes[0]));
        launch(wander, other, c);
        launch(wander, lanes[0], b);
        CHECK(hipStreamWaitEvent(other, stirred, 0));
        launch(blend, other, c, a);
        CHECK(hipMemcpyAsync(pinned, c, BYTES, hipMemcpyDeviceToHost, other));
        CHECK(hipDeviceSynchronize());
        show("c", pinned);
        for (size_t i = 0; i < COUNT; i += 3) pinned[i] ^= round;
        CHECK(hipMemcpyAsync(b, pinned, BYTES / 2 + 12, hipMemcpyHostToDevice, lanes[0]));
        uint32_t word;
        CHECK(hipMemcpy(&word, a + 100, sizeof word, hipMemcpyDeviceToHost));
        CHECK(hipMemcpy(c + 7, &word, sizeof word, hipMemcpyHostToDevice));
    }
    fetch_and_show("b", b);
}

// Five kernels a round, on each kind of memory, which the host reads and writes in between.
void memories() {
    uint32_t *device = upload(1), *copy = upload(2), *managed, *pinned, *registered;
    Words own(COUNT, 5);
    CHECK(hipMallocManaged(&managed, BYTES));
    CHECK(hipHostMalloc(&pinned, BYTES));
    CHECK(hipHostRegister(own.data(), BYTES, hipHostRegisterDefault));
    CHECK(hipHostGetDevicePointer((void**)&registered, own.data(), 0));
    std::memset(pinned, 3, BYTES);
    for (uint32_t round = 0; round < 4; round++) {
        launch(stir, 0, device, round);
        launch(blend, 0, managed, device);
        launch(blend, 0, pinned, managed);
        launch(blend, 0, registered, pinned);
        launch(blend, 0, copy, registered);
        CHECK(hipDeviceSynchronize());
        show("managed", managed), show("pinned", pinned), show("own", own.data());
        std::thread([&] { device[round * 5000] += copy[round * 7000]; }).join();
        managed[round] = pinned[round + 9] = own[round + 99] = round;
        CHECK(hipMemcpy(device + COUNT / 2, copy, BYTES / 4, hipMemcpyDeviceToDevice));
        CHECK(hipMemset(copy, round, BYTES / 8));
        CHECK(hipDeviceSynchronize());
    }
    fetch_and_show("device", device);
}

// Kernels 1, 4 and 7 print.
void speech() {
    uint32_t* a = upload(1);
    for (uint32_t round = 0; round < 3; round++) {
        launch(stir, 0, a, round);
        launch(speak, 0, a);
        launch(wander, 0, a);
        CHECK(hipDeviceSynchronize());
    }
    fetch_and_show("a", a);
}

// The order of the list is that in which the waves ran.
void order() {
    uint32_t *list = upload(0), *length = upload(0);
    launch(enlist, 0, list, length);
    launch(stir, 0, list, setting("SALT"));
    launch(wander, 0, list);
    fetch_and_show("list", list);
}

// Two processes take turns with one buffer, two kernels at a time.
void sharing() {
    int there[2], back[2];
    hipIpcMemHandle_t handle;
    if (pipe(there) || pipe(back)) std::abort();
    bool is_child = fork() == 0;
    int input = is_child ? there[0] : back[0], output = is_child ? back[1] : there[1];
    auto wait_for_turn = [&] { if (read(input, &handle, sizeof handle) <= 0) std::abort(); };
    uint32_t* data = nullptr;
    for (uint32_t round = 0; round < 3; round++) {
        if (is_child) wait_for_turn();
        if (!data && is_child)
            CHECK(hipIpcOpenMemHandle((void**)&data, handle, hipIpcMemLazyEnablePeerAccess));
        if (!data) data = upload(1);
        launch(stir, 0, data, round + is_child);
        launch(wander, 0, data);
        CHECK(hipDeviceSynchronize());
        if (round == 0 && !is_child) CHECK(hipIpcGetMemHandle(&handle, data));
        if (write(output, &handle, sizeof handle) <= 0) std::abort();
        if (!is_child) wait_for_turn();
    }
    if (is_child) return;
    wait(nullptr);
    fetch_and_show("data", data);
}

// A long loop, which waits every tenth round, with a kernel of another length in each half.
void loop() {
    uint32_t *a = upload(1), *b = upload(2);
    for (uint32_t round = 0; round < 60; round++) {
        launch(stir, 0, a, round);
        launch(blend, 0, b, a);
        stir<<<round < 30 ? 4 : 64, 256>>>(b, round);
        if (round % 10 == 9) CHECK(hipDeviceSynchronize());
    }
    fetch_and_show("b", b);
}

// It stops after kernel 3 until it gets a line.
void pausing() {
    uint32_t* a = upload(1);
    for (uint32_t round = 0; round < 4; round++) launch(stir, 0, a, round);
    CHECK(hipDeviceSynchronize());
    std::printf("ready %d\n", getpid());
    std::fflush(stdout);
    std::getchar();
}

int main(int, char** arguments) {
    std::string name = arguments[1];
#define CASE(function) if (name == #function) return function(), 0
    CASE(chain); CASE(marked); CASE(streams); CASE(memories);
    CASE(speech); CASE(order); CASE(sharing); CASE(pausing); CASE(loop);
    return 2;
}
