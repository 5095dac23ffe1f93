// Managed memory, as every policy of --managed must serve it.
// MODULE_BINARY names the code object of module_kernels.hip.

#include <fcntl.h>
#include <hip/hip_ext.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <numeric>
#include <thread>

#include "cases.hpp"

// Several of the pager's granules, and a part of one.
constexpr int COUNT = 50'001;

struct Managed {
    int* data;
    const int count;
    const size_t bytes = count * sizeof(int);

    // Each element holds its index.
    explicit Managed(int count = COUNT) : count(count) {
        CHECK(hipMallocManaged(&data, bytes));
        std::iota(data, data + count, 0);
    }
    Managed(const Managed&) = delete;
    ~Managed() { (void)hipFree(data); }

    void expect_added(int addend) const {
        expect_each(data, count, [=](int i) { return i + addend; });
    }
};

struct Stream {
    hipStream_t handle;
    Stream() { CHECK(hipStreamCreateWithFlags(&handle, hipStreamNonBlocking)); }
    ~Stream() { (void)hipStreamDestroy(handle); }
    operator hipStream_t() const { return handle; }
};

__global__ void add_kernel(int* values, int count, int addend) {
    for (int i = global_index(); i < count; i += gridDim.x * blockDim.x) values[i] += addend;
}

void queue_add(int* values, int count, int addend, hipStream_t stream = nullptr) {
    add_kernel<<<4, 256, 0, stream>>>(values, count, addend);
    CHECK(hipGetLastError());
}

void add(int* values, int count, int addend) {
    queue_add(values, count, addend);
    CHECK(hipDeviceSynchronize());
}

CASE(fresh_memory_is_zero_even_where_other_memory_was) {
    for (int round = 0; round < 2; round++) {
        int* values;
        CHECK(hipMallocManaged(&values, COUNT * sizeof(int)));
        EXPECT(values[0] == 0);
        add(values, COUNT, 7);
        expect_each(values, COUNT, [](int) { return 7; });
        CHECK(hipFree(values));
    }
}

CASE(the_host_writes_between_launches) {
    Managed values;
    for (int round = 1; round <= 3; round++) {
        add(values.data, COUNT, 1);
        values.data[COUNT - 1] += 10;
        values.data[20'000] += 10;
    }
    expect_each(values.data, COUNT,
                [](int i) { return i + 3 + 30 * (i == COUNT - 1 || i == 20'000); });
}

CASE(a_pointer_is_into_the_middle) {
    Managed values;
    add(values.data + 30'003, 100, 5);
    expect_each(values.data, COUNT, [](int i) { return i + 5 * (i >= 30'003 && i < 30'103); });
}

CASE(a_pointer_is_in_a_packed_structure_or_disguised) {
    Managed first, second;
    struct __attribute__((packed)) {
        char tag;
        int* values;
        uintptr_t complement;
    } both = {1, first.data, ~reinterpret_cast<uintptr_t>(second.data)};
    for_each(COUNT, [=] __device__(int i) {
        both.values[i] += both.tag;
        reinterpret_cast<int*>(~both.complement)[i] += 2;
    });
    CHECK(hipDeviceSynchronize());
    first.expect_added(1);
    second.expect_added(2);
}

__device__ int* pointer_in_symbol;

CASE(pointers_are_stored_in_other_memory) {
    Managed in_managed, in_device, in_symbol, holder;
    auto held = reinterpret_cast<int**>(holder.data);
    held[0] = in_managed.data;
    DeviceArray<int*> table(std::vector<int*>{in_device.data});
    CHECK(hipMemcpyToSymbol(HIP_SYMBOL(pointer_in_symbol), &in_symbol.data, sizeof(int*)));
    for_each(COUNT, [=, table = table.data] __device__(int i) {
        held[0][i] += 1;
        table[0][i] += 2;
        pointer_in_symbol[i] += 3;
        if (i == 0) held[1] = table[0] + 9;
    });
    CHECK(hipDeviceSynchronize());
    in_managed.expect_added(1);
    in_device.expect_added(2);
    in_symbol.expect_added(3);
    EXPECT(held[1] == in_device.data + 9);
}

CASE(allocations_are_tiny) {
    for (int count : {1, 3, 1023, 1024, 1025}) {
        Managed values(count);
        add(values.data, count, 2);
        values.expect_added(2);
    }
}

CASE(every_way_to_launch) {
    Managed values;
    Stream stream;
    int count = COUNT, one = 1, total = 0;
    void* arguments[] = {&values.data, &count, &one};
    auto kernel = reinterpret_cast<const void*>(add_kernel);
    hipGraph_t graph;
    hipGraphExec_t ready;
    CHECK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    queue_add(values.data, COUNT, 1, stream);
    values.expect_added(0);
    CHECK(hipStreamEndCapture(stream, &graph));
    CHECK(hipGraphInstantiate(&ready, graph, nullptr, nullptr, 0));

    auto expect_launch = [&](auto launch) {
        for (int i = 0; i < COUNT; i++) values.data[i]++;
        CHECK(launch());
        CHECK(hipStreamSynchronize(stream));
        values.expect_added(total += 2);
    };
    expect_launch([&] { return hipLaunchKernel(kernel, 4, 256, arguments, 0, stream); });
    expect_launch([&] { return hipLaunchCooperativeKernel(kernel, 4, 256, arguments, 0, stream); });
    expect_launch([&] {
        return hipExtLaunchKernel(kernel, 4, 256, arguments, 0, stream, nullptr, nullptr, 0);
    });
    for (int round = 0; round < 2; round++)
        expect_launch([&] { return hipGraphLaunch(ready, stream); });
    CHECK(hipGraphExecDestroy(ready));
    CHECK(hipGraphDestroy(graph));
}

CASE(a_modules_kernel_is_launched) {
    Managed values(2048);
    Stream stream;
    hipModule_t module;
    hipFunction_t transform;
    CHECK(hipModuleLoad(&module, std::getenv("MODULE_BINARY")));
    CHECK(hipModuleGetFunction(&transform, module, "transform"));
    int factor = 1;
    void* arguments[] = {&values.data, &factor};
    CHECK(hipModuleLaunchKernel(transform, 8, 1, 1, 256, 1, 1, 0, stream, arguments, nullptr));
    CHECK(hipStreamSynchronize(stream));
    values.expect_added(100);
    std::iota(values.data, values.data + 2048, 5);
    CHECK(hipExtModuleLaunchKernel(transform, 2048, 1, 1, 256, 1, 1, 0, stream, arguments, {}));
    CHECK(hipStreamSynchronize(stream));
    values.expect_added(105);
    CHECK(hipModuleUnload(module));
}

CASE(rows_are_copied_and_filled) {
    constexpr size_t PITCH = 1000 * sizeof(int);
    Managed from, to;
    add(from.data, COUNT, 1);
    from.data[3005] = -1;
    // With hipMemcpyDefault, HIP 5.7 misplaces rows at an offset in managed memory.
    CHECK(hipMemcpy2D(to.data + 2, PITCH, from.data + 5, PITCH, 40, 20, hipMemcpyDeviceToDevice));
    // With gaps between rows in the host's memory, HIP 5.2 fills only the first.
    CHECK(hipMemset2D(to.data + 30'000, PITCH, 0, PITCH, 10));
    hip_Memcpy2D described = {};
    described.srcMemoryType = described.dstMemoryType = hipMemoryTypeDevice;
    described.srcDevice = from.data + 3005, described.dstDevice = to.data + 45'000;
    described.srcPitch = described.dstPitch = described.WidthInBytes = sizeof(int);
    described.Height = 1;
    CHECK(hipMemcpyParam2D(&described));
    CHECK(hipDeviceSynchronize());
    expect_each(to.data, COUNT, [](int i) {
        int row = i / 1000, column = i % 1000;
        if (i == 3002 || i == 45'000) return -1;
        if (row < 20 && column >= 2 && column < 12) return i + 4;
        return row >= 30 && row < 40 ? 0 : i;
    });
}

// Host and device take random turns on two allocations, and plain vectors say what must result.
CASE(random_accesses_match_a_plain_model) {
    const char* seeds = std::getenv("SEEDS");
    for (int seed = 0; seed < (seeds ? std::atoi(seeds) : 2); seed++) {
        std::mt19937 random(seed);
        Managed arrays[2] = {Managed(COUNT * 2), Managed(COUNT * 2)};
        std::vector<int> models[2];
        for (auto& model : models) model.assign(arrays[0].data, arrays[0].data + COUNT * 2);
        Stream stream;
        // The span that queued work may be using. The host may use all the rest meanwhile.
        int busy[2][2] = {};
        auto await = [&] {
            CHECK(hipStreamSynchronize(stream));
            std::memset(busy, 0, sizeof busy);
        };
        for (int step = 0; step < 150; step++) {
            int which = random() % 2, count = 1 + random() % (random() % 3 ? 50 : 40'000);
            int first = random() % (COUNT * 2 - count), origin = random() % (COUNT * 2 - count);
            int *data = arrays[which].data + first, *model = &models[which][first];
            int *other = arrays[!which].data + origin, *others_model = &models[!which][origin];
            int action = random() % 9, value = random() % 100;
            size_t bytes = count * sizeof(int);
            auto use = [&](int array, int start) {
                int* span = busy[array];
                span[0] = span[1] ? std::min(span[0], start) : start;
                span[1] = std::max(span[1], start + count);
            };
            if (action >= 6)
                use(which, first), use(!which, origin);
            else if (action >= 3 || (first < busy[which][1] && first + count > busy[which][0]))
                await();

            auto kind = static_cast<hipMemcpyKind>(random() % 5);
            if (action == 0) {
                expect_each(data, count, [&](int i) { return model[i]; });
            } else if (action == 1 || action == 6) {
                for (int i = 0; i < count; i++) model[i] += value;
                if (action == 6) queue_add(data, count, value, stream);
                for (int i = 0; action == 1 && i < count; i++) data[i] += value;
            } else if (action == 2) {
                std::fill_n(data, count, value), std::fill_n(model, count, value);
            } else if (action == 3) {
                std::vector<int> plain(count);
                CHECK(hipMemcpy(plain.data(), data, bytes, hipMemcpyDeviceToHost));
                expect_each(plain, [&](int i) { return model[i]; });
                std::copy_n(others_model, count, model);
                CHECK(hipMemcpy(data, others_model, bytes, hipMemcpyHostToDevice));
            } else if (action == 4 || action == 7) {
                std::copy_n(others_model, count, model);
                CHECK(action == 4 ? hipMemcpy(data, other, bytes, kind)
                                  : hipMemcpyAsync(data, other, bytes, kind, stream));
            } else {
                std::memset(model, value, bytes);
                CHECK(action == 5 ? hipMemset(data, value, bytes)
                                  : hipMemsetAsync(data, value, bytes, stream));
                // As for pinned memory, only some versions of HIP wait for a fill.
                if (action == 5) CHECK(hipStreamSynchronize(nullptr));
            }
        }
        await();
        for (int which : {0, 1})
            expect_each(arrays[which].data, COUNT * 2, [&](int i) { return models[which][i]; });
    }
}

CASE(threads_share_an_allocation_with_a_stream_each) {
    constexpr int THREADS = 4, PART = COUNT / THREADS, ROUNDS = 10;
    Managed values(THREADS * PART);
    std::vector<std::thread> threads;
    for (int number = 0; number < THREADS; number++) {
        threads.emplace_back([part = values.data + number * PART, number] {
            sigset_t all;
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, nullptr);
            Stream own;
            hipStream_t stream = number ? own.handle : hipStreamPerThread;
            for (int round = 0; round < ROUNDS; round++) {
                queue_add(part, PART, 1, stream);
                CHECK(hipStreamSynchronize(stream));
                for (int i = 0; i < PART; i++) part[i] += 2;
            }
        });
    }
    for (auto& thread : threads) thread.join();
    values.expect_added(3 * ROUNDS);
}

CASE(a_callback_works_between_two_kernels) {
    Managed values;
    Stream stream;
    auto triple = [](hipStream_t, hipError_t, void* data) {
        for (int i = 0; i < COUNT; i++) static_cast<int*>(data)[i] *= 3;
    };
    queue_add(values.data, COUNT, 1, stream);
    CHECK(hipStreamAddCallback(stream, triple, values.data, 0));
    queue_add(values.data, COUNT, 2, stream);
    CHECK(hipDeviceSynchronize());
    expect_each(values.data, COUNT, [](int i) { return (i + 1) * 3 + 2; });
}

CASE(the_host_answers_a_running_kernel) {
    Managed values;
    volatile int* words = values.data;
    for_each(1, [=] __device__(int) {
        words[10] = -1;
        __threadfence_system();
        while (words[20] != -2) continue;
        words[30] = -3;
    });
    (void)hipStreamQuery(nullptr);
    (void)hipGetLastError();
    while (words[10] != -1) usleep(10);
    words[20] = -2;
    CHECK(hipDeviceSynchronize());
    EXPECT(words[30] == -3);
}

sigjmp_buf recovery;
int* volatile touched_in_handler;
void* volatile fault_address;

CASE(the_program_has_its_own_fault_handler) {
    struct sigaction own = {}, before, seen;
    own.sa_flags = SA_SIGINFO;
    own.sa_sigaction = [](int, siginfo_t* details, void*) {
        fault_address = details->si_addr;
        touched_in_handler[0] = -1;
        siglongjmp(recovery, 1);
    };
    Managed values;
    touched_in_handler = values.data + 40'000;
    sigaction(SIGSEGV, &own, &before);
    add(values.data, COUNT, 1);
    EXPECT(values.data[0] == 1 && !fault_address);

    void* wall = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (!sigsetjmp(recovery, 1)) *static_cast<volatile int*>(wall) = 1;
    EXPECT(fault_address == wall);
    sigaction(SIGSEGV, &before, &seen);
    EXPECT(seen.sa_sigaction == own.sa_sigaction);
    EXPECT(signal(SIGSEGV, SIG_DFL) == before.sa_handler);
    add(values.data, COUNT, 1);
    EXPECT(values.data[40'000] == 0 && values.data[1] == 3);
}

CASE(buffers_go_to_and_from_files) {
    Managed from, to;
    FILE* stream = std::tmpfile();
    int file = fileno(stream), total = 0;
    auto expect_passes = [&](auto put, auto get) {
        add(from.data, COUNT, 1);
        EXPECT(lseek(file, 0, SEEK_SET) == 0 && size_t(put()) == from.bytes);
        add(to.data, COUNT, 1000);
        EXPECT(lseek(file, 0, SEEK_SET) == 0 && size_t(get()) == to.bytes);
        add(to.data, COUNT, 10);
        to.expect_added(++total + 10);
    };
    expect_passes([&] { return write(file, from.data, from.bytes); },
                  [&] { return read(file, to.data, to.bytes); });
    expect_passes([&] { return pwrite(file, from.data, from.bytes, 0); },
                  [&] { return pread(file, to.data, to.bytes, 0); });
    iovec sent[] = {{from.data, 12}, {from.data + 3, from.bytes - 12}};
    iovec received[] = {{to.data, 400}, {to.data + 100, to.bytes - 400}};
    expect_passes([&] { return writev(file, sent, 2); }, [&] { return readv(file, received, 2); });
    expect_passes([&] { return 4 * fwrite(from.data, 4, COUNT, stream) + fflush(stream); },
                  [&] { return rewind(stream), 4 * fread(to.data, 4, COUNT, stream); });
    std::fclose(stream);

    int sockets[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    add(from.data, 2, 100);
    EXPECT(send(sockets[0], from.data, 8, 0) == 8 && recv(sockets[1], to.data, to.bytes, 0) == 8);
    EXPECT(to.data[1] == total + 101 && to.data[2] == total + 12);
}

CASE(a_forked_child_has_its_own_copy) {
    Managed values;
    add(values.data, COUNT, 1);
    values.data[0] = 1;
    pid_t child = fork();
    if (child == 0) {
        bool is_right = values.data[0] == 1 && values.data[COUNT - 1] == COUNT;
        values.data[COUNT - 1] = 0;
        _exit(is_right ? 0 : 1);
    }
    int status;
    EXPECT(waitpid(child, &status, 0) == child && status == 0);
    values.expect_added(1);
}

CASE(it_answers_as_managed_memory) {
    Managed values;
    DeviceArray<int> plain(COUNT);
    int* middle = values.data + 2048;
    hipPointerAttribute_t attributes;
    CHECK(hipPointerGetAttributes(&attributes, middle));
    EXPECT(attributes.isManaged && attributes.devicePointer == middle);
    CHECK(hipPointerGetAttributes(&attributes, plain.data));
    EXPECT(!attributes.isManaged);

    int answer = 0;
    CHECK(hipMemAdvise(middle, 4096, hipMemAdviseSetReadMostly, 0));
    CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeReadMostly, middle, 4096));
    EXPECT(answer == 1);
    CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeReadMostly, values.data, 4096));
    EXPECT(answer == 0);
    for (int place : {0, hipCpuDeviceId}) {
        CHECK(hipMemPrefetchAsync(values.data, values.bytes, place, nullptr));
        CHECK(hipDeviceSynchronize());
        CHECK(hipMemRangeGetAttribute(&answer, 4, hipMemRangeAttributeLastPrefetchLocation,
                                      values.data, values.bytes));
        EXPECT(answer == place);
        add(values.data, COUNT, 1);
    }
    values.expect_added(2);
}

// It needs a GPU with little memory.
CASE(the_device_is_full) {
    size_t available, total;
    CHECK(hipMemGetInfo(&available, &total));
    int count = available / 3 / sizeof(int);
    Managed arrays[4] = {Managed(count), Managed(count), Managed(count), Managed(count)};
    int* own;
    CHECK(hipMalloc(&own, available / 2));
    for_each(1024, [=] __device__(int i) { own[i] = 4; });
    for (Managed& array : arrays)
        for_each(1024, [=, data = array.data] __device__(int i) {
            data[size_t(i) * count / 1024] += own[i];
        });
    CHECK(hipDeviceSynchronize());
    for (Managed& array : arrays)
        for (size_t i = 0, index; index = i * count / 1024, i < 1024; i++)
            EXPECT(array.data[index] == index + 4);
    CHECK(hipFree(own));
    EXPECT_STATUS(hipMalloc(&own, total * 2), hipErrorOutOfMemory);
    (void)hipGetLastError();
}
