// What the driver does for several processes and GPUs. Always name the cases to run: some never
// end, and some are the other half of a case.

#include "children.hpp"

#include <hip/hip_cooperative_groups.h>
#include <sys/mman.h>

#include <csignal>
#include <numeric>

static void wait_for_input() {
    char byte;
    (void)!read(STDIN_FILENO, &byte, 1);
}

CASE(computes) {
    DeviceArray<uint32_t> array(COUNT);
    write_pattern(array.data, getpid());
    expect_pattern(array.data, getpid());
}

CASE(lists_gpus) {
    int count = 0;
    (void)hipGetDeviceCount(&count);
    std::printf("buses");
    for (int gpu = 0; gpu < count; gpu++) {
        hipDeviceProp_t properties;
        CHECK(hipGetDeviceProperties(&properties, gpu));
        std::printf(" %d", properties.pciBusID);
    }
    std::printf("\n");
    std::exit(0);
}

// Long waits

__global__ void spin(volatile int* flags) {
    flags[0] = 1;
    while (!flags[1]) {}
}

static void announce(volatile int* flags) {
    while (!flags[0]) usleep(1000);
    std::printf("ready %d\n", getpid());
}

// Returns once the kernel runs. It ends when the host sets the flag that is returned.
static volatile int* start_spinning() {
    volatile int* flags;
    CHECK(hipHostMalloc((void**)&flags, 2 * sizeof(int), hipHostMallocCoherent));
    flags[0] = flags[1] = 0;
    spin<<<1, 1>>>(flags);
    announce(flags);
    return &flags[1];
}

CASE(ignores_requests_to_end) {
    std::signal(SIGINT, SIG_IGN);
    std::signal(SIGTERM, SIG_IGN);
}

CASE(takes_most_of_the_memory) {
    size_t available, total;
    void* block;
    CHECK(hipMemGetInfo(&available, &total));
    CHECK(hipMalloc(&block, total / 4 * 3));
    write_pattern(block, 1);
}

CASE(waits_for_ever) {
    start_spinning();
    CHECK(hipDeviceSynchronize());
}

CASE(waits_for_ever_on_its_own_memory) {
    // Freeing these pages draws the process's death out.
    std::vector<int> flags(64 << 20);
    void* on_gpu;
    CHECK(hipHostRegister(flags.data(), 2 * sizeof(int), 0));
    CHECK(hipHostGetDevicePointer(&on_gpu, flags.data(), 0));
    spin<<<1, 1>>>(static_cast<int*>(on_gpu));
    announce(flags.data());
    CHECK(hipDeviceSynchronize());
}

CASE(spins_until_told) {
    volatile int* stop = start_spinning();
    wait_for_input();
    *stop = 1;
}

CASE(idles) {
    case_computes();
    std::printf("ready %d\n", getpid());
    wait_for_input();
}

CASE(crashes_during_a_kernel) {
    start_spinning();
    wait_for_input();
    std::raise(SIGSEGV);
}

CASE(faults) { write_pattern(nullptr, 0); }

// fork and exec

CASE(forks_before_it_starts_hip) {
    pid_t child = fork();
    case_computes();
    if (child == 0) std::exit(0);
    expect_success_of(child);
}

CASE(goes_on_after_a_fork) {
    DeviceArray<uint32_t> array(COUNT);
    write_pattern(array.data, 2);
    run_in_child("computes", 0);
    expect_pattern(array.data, 2);
}

CASE(a_forked_child_has_its_own_managed_memory) {
    uint32_t* managed;
    int ends[2];
    CHECK(hipMallocManaged(&managed, BYTES));
    write_pattern(managed, 3);
    EXPECT(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        dup2(ends[0], STDIN_FILENO);
        wait_for_input();
        bool as_at_the_fork = true;
        for (int i = 0; i < COUNT; i++) as_at_the_fork &= managed[i] == scramble(3 + i);
        std::fill_n(managed, COUNT, 0);
        _exit(!as_at_the_fork);
    }
    write_pattern(managed, 4);
    EXPECT(write(ends[1], "", 1) == 1);
    expect_success_of(child);
    expect_pattern(managed, 4);
    CHECK(hipFree(managed));
}

CASE(replaces_itself) {
    case_takes_most_of_the_memory();
    start_spinning();
    execl("/proc/self/exe", "again", "takes_most_of_the_memory", nullptr);
}

// IPC handles

struct Shared {
    hipIpcMemHandle_t handle;
    uint32_t seed;
};

CASE(opens_a_handle) {
    auto shared = received<Shared>();
    void* data;
    CHECK(hipIpcOpenMemHandle(&data, shared.handle, hipIpcMemLazyEnablePeerAccess));
    expect_pattern(data, shared.seed);
    write_pattern(data, shared.seed + 1);
    CHECK(hipIpcCloseMemHandle(data));
}

CASE(shares_memory_by_a_handle) {
    DeviceArray<uint32_t> array(COUNT);
    Shared shared{{}, 5};
    write_pattern(array.data, shared.seed);
    CHECK(hipIpcGetMemHandle(&shared.handle, array.data));
    run_in_child("opens_a_handle", shared);
    expect_pattern(array.data, shared.seed + 1);
}

// Several GPUs

CASE(copies_between_gpus) {
    CHECK(hipSetDevice(0));
    DeviceArray<uint32_t> first(COUNT);
    write_pattern(first.data, 6);
    CHECK(hipSetDevice(1));
    DeviceArray<uint32_t> second(COUNT);
    CHECK(hipMemcpyPeer(second.data, 1, first.data, 0, BYTES));
    expect_pattern(second.data, 6);
}

CASE(each_gpu_has_its_own_memory) {
    for (int gpu : {0, 1}) {
        CHECK(hipSetDevice(gpu));
        case_takes_most_of_the_memory();
    }
}

CASE(reaches_a_peer_without_asking) {
    CHECK(hipSetDevice(0));
    DeviceArray<uint32_t> first(COUNT);
    CHECK(hipSetDevice(1));
    write_pattern(first.data, 7);
}

CASE(reaches_a_peer) {
    int possible;
    CHECK(hipDeviceCanAccessPeer(&possible, 1, 0));
    EXPECT(possible);
    CHECK(hipSetDevice(0));
    DeviceArray<uint32_t> first(COUNT);
    CHECK(hipSetDevice(1));
    CHECK(hipDeviceEnablePeerAccess(0, 0));
    write_pattern(first.data, 7);
    CHECK(hipSetDevice(0));
    expect_pattern(first.data, 7);
}

CASE(gpus_share_managed_memory) {
    void* managed;
    CHECK(hipSetDevice(0));
    CHECK(hipMallocManaged(&managed, BYTES));
    write_pattern(managed, 8);
    CHECK(hipSetDevice(1));
    expect_pattern(managed, 8);
    CHECK(hipFree(managed));
}

// The program's own memory

CASE(reaches_unregistered_memory) {
    std::vector<uint32_t> plain(1024);
    fill<<<4, 256>>>(plain.data(), 9);
    CHECK(hipDeviceSynchronize());
    expect_each(plain, [](size_t i) { return scramble(9 + i); });
}

CASE(reaches_freed_managed_memory) {
    void* managed;
    CHECK(hipMallocManaged(&managed, BYTES));
    CHECK(hipFree(managed));
    write_pattern(managed, 10);
}

CASE(registered_memory_keeps_its_contents_and_stays_private) {
    // The flags with which HIP reserves managed memory, which alone may move.
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    auto* data = static_cast<uint32_t*>(mmap(nullptr, BYTES, PROT_READ | PROT_WRITE, flags, 0, 0));
    std::iota(data, data + COUNT, 0);
    CHECK(hipMemAdvise(data, BYTES, hipMemAdviseSetAccessedBy, 0));
    CHECK(hipHostRegister(data, BYTES, 0));
    expect_each(data, COUNT, [](size_t i) { return i; });
    EXPECT(madvise(data, BYTES, MADV_DONTNEED) == 0);
    expect_each(data, COUNT, [](size_t) { return 0; });
    CHECK(hipHostUnregister(data));
}

static int range_attribute(const char* data, size_t size, hipMemRangeAttribute attribute) {
    int value;
    CHECK(hipMemRangeGetAttribute(&value, sizeof value, attribute, data, size));
    return value;
}

CASE(advice_holds_for_part_of_a_range_until_it_is_freed) {
    for (int round = 0; round < 2; round++) {
        char* data;
        CHECK(hipMallocManaged(&data, BYTES));
        EXPECT(range_attribute(data, BYTES / 2, hipMemRangeAttributeReadMostly) == 0);
        CHECK(hipMemAdvise(data, BYTES / 2, hipMemAdviseSetReadMostly, 0));
        CHECK(hipMemAdvise(data, BYTES / 2, hipMemAdviseSetPreferredLocation, 0));
        EXPECT(range_attribute(data, BYTES / 2, hipMemRangeAttributeReadMostly) == 1);
        EXPECT(range_attribute(data, BYTES, hipMemRangeAttributeReadMostly) == 0);
        EXPECT(range_attribute(data, BYTES / 2, hipMemRangeAttributePreferredLocation) == 0);
        EXPECT(range_attribute(data, BYTES, hipMemRangeAttributePreferredLocation) ==
               hipInvalidDeviceId);
        write_pattern(data, 11);
        expect_pattern(data, 11);
        CHECK(hipFree(data));
    }
}

// HIP now and then stamps an event from the host's clock, in place of the GPU's.
CASE(events_have_one_clock) {
    hipEvent_t start, stop;
    CHECK(hipEventCreate(&start));
    CHECK(hipEventCreate(&stop));
    for (int round = 0; round < 300; round++) {
        float milliseconds;
        CHECK(hipEventRecord(start));
        CHECK(hipEventRecord(stop));
        CHECK(hipEventSynchronize(stop));
        CHECK(hipEventElapsedTime(&milliseconds, start, stop));
        EXPECT(milliseconds >= 0 && milliseconds < 1);
    }
}

// Special queues

static void compute_on(hipStream_t stream) {
    DeviceArray<uint32_t> array(COUNT);
    fill<<<COUNT / 256, 256, 0, stream>>>(array.data, 12);
    CHECK(hipStreamSynchronize(stream));
    expect_pattern(array.data, 12);
    CHECK(hipStreamDestroy(stream));
}

CASE(streams_have_priorities) {
    int least, greatest;
    CHECK(hipDeviceGetStreamPriorityRange(&least, &greatest));
    for (int priority : {least, greatest}) {
        hipStream_t stream;
        CHECK(hipStreamCreateWithPriority(&stream, hipStreamDefault, priority));
        compute_on(stream);
    }
}

CASE(a_stream_has_a_compute_unit_mask) {
    hipStream_t stream;
    uint32_t mask = 0x0f0f;
    CHECK(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
    compute_on(stream);
}

__global__ void reverse(uint32_t* data) {
    uint32_t mirrored = data[gridDim.x * blockDim.x - 1 - global_index()];
    cooperative_groups::this_grid().sync();
    data[global_index()] = mirrored;
}

CASE(a_cooperative_launch_synchronises_its_grid) {
    auto values = random_bits<uint32_t>(16 * 128);
    DeviceArray<uint32_t> array(values);
    void* arguments[] = {&array.data};
    CHECK(hipLaunchCooperativeKernel(reverse, dim3(16), dim3(128), arguments, 0, nullptr));
    CHECK(hipDeviceSynchronize());
    std::reverse(values.begin(), values.end());
    expect_equal(array.read(), values);
}
