// What a program sees of simulated time. The yardstick is a kernel that watches the GPU's own
// 100 MHz counter. Every duration that a case measures is printed, so that runs can be compared.
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "../../hip/programs/cases.hpp"

using namespace std::chrono;

// More than the launches, markers and signals around a measurement take, in microseconds.
constexpr double OVERHEAD = 40;

__global__ void delay(int microseconds) {
    uint64_t start = __builtin_amdgcn_s_memrealtime();
    while (__builtin_amdgcn_s_memrealtime() - start < microseconds * 100ull)
        __builtin_amdgcn_s_sleep(8);
}

__global__ void add(const int* in, int* out) { out[global_index()] += in[global_index()]; }

struct Stream {
    hipStream_t handle;
    Stream() { CHECK(hipStreamCreateWithFlags(&handle, hipStreamNonBlocking)); }
    ~Stream() { (void)hipStreamDestroy(handle); }
    operator hipStream_t() const { return handle; }
};

struct Event {
    hipEvent_t handle;
    explicit Event(hipStream_t stream = nullptr) {
        CHECK(hipEventCreate(&handle));
        CHECK(hipEventRecord(handle, stream));
    }
    ~Event() { (void)hipEventDestroy(handle); }
    operator hipEvent_t() const { return handle; }
};

double microseconds_of(const std::function<void()>& work) {
    auto start = steady_clock::now();
    work();
    return duration<double, std::micro>(steady_clock::now() - start).count();
}

// The shim leaves this alone.
double real_microseconds() {
    timespec now;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

void compute_for(double microseconds) {
    for (double start = real_microseconds(); real_microseconds() - start < microseconds;) {}
}

void expect_time(const char* what, double measured, double least, double slack = OVERHEAD) {
    std::printf("%s: %.3f\n", what, measured);
    if (measured < least || measured > least + slack) fail(what, ": ", measured, ", not ", least);
}

void run_delay(int microseconds) {
    delay<<<1, 1>>>(microseconds);
    CHECK(hipDeviceSynchronize());
}

void warm_up() { run_delay(1); }

CASE(events_and_every_clock_show_a_kernels_time) {
    warm_up();
    Event start;
    delay<<<1, 1>>>(300);
    Event stop;
    CHECK(hipEventSynchronize(stop));
    float milliseconds;
    CHECK(hipEventElapsedTime(&milliseconds, start, stop));
    expect_time("events", milliseconds * 1000, 300);

    for (clockid_t id : {CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW, CLOCK_BOOTTIME}) {
        timespec before, after;
        clock_gettime(id, &before);
        run_delay(300);
        clock_gettime(id, &after);
        double seconds = after.tv_sec - before.tv_sec;
        expect_time("clock_gettime", seconds * 1e6 + (after.tv_nsec - before.tv_nsec) / 1e3, 300);
    }

    // These round to microseconds from an arbitrary start, so they are not printed.
    timeval before, after;
    gettimeofday(&before, nullptr);
    clock_t ticks = clock();
    run_delay(300);
    ticks = clock() - ticks;
    gettimeofday(&after, nullptr);
    timersub(&after, &before, &after);
    EXPECT(after.tv_sec == 0 && after.tv_usec >= 300 && after.tv_usec < 300 + OVERHEAD);
    EXPECT(ticks >= 300 && ticks < 300 + OVERHEAD);
}

CASE(computing_on_the_host_takes_no_time) {
    warm_up();
    expect_time("computing", microseconds_of([] { compute_for(5000); }), 0, 1);
    auto computing_beside_a_kernel = [] {
        delay<<<1, 1>>>(100);
        Event end;
        compute_for(5000);
        EXPECT_STATUS(hipEventQuery(end), hipErrorNotReady);
        CHECK(hipEventSynchronize(end));
    };
    expect_time("computing beside a kernel", microseconds_of(computing_beside_a_kernel), 100);
}

CASE(a_loop_that_watches_the_clock_lets_time_pass) {
    warm_up();
    auto watch = [] {
        delay<<<1, 1>>>(100);
        for (auto end = steady_clock::now() + 500us; steady_clock::now() < end;) {}
        run_delay(100);
    };
    expect_time("watching", microseconds_of(watch), 600);
}

CASE(sleeps_and_time_outs_take_their_time_on_both_clocks) {
    warm_up();
    auto in_3ms = [](clockid_t id) {
        timespec now;
        clock_gettime(id, &now);
        long nanoseconds = now.tv_nsec + 3'000'000;
        return timespec{now.tv_sec + nanoseconds / 1'000'000'000, nanoseconds % 1'000'000'000};
    };
    const std::pair<const char*, std::function<bool()>> waits[] = {
        {"usleep", [] { return usleep(3000) == 0; }},
        {"sleep_for", [] { return std::this_thread::sleep_for(3ms), true; }},
        {"clock_nanosleep",
         [=] {
             timespec end = in_3ms(CLOCK_MONOTONIC);
             return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr) == 0;
         }},
        {"poll", [] { return poll(nullptr, 0, 3) == 0; }},
        {"select",
         [] {
             timeval left{0, 3000};
             return select(0, nullptr, nullptr, nullptr, &left) == 0 && !timerisset(&left);
         }},
        {"epoll_wait",
         [] {
             epoll_event event;
             return epoll_wait(epoll_create1(0), &event, 1, 3) == 0;
         }},
        {"sem_timedwait",
         [=] {
             sem_t never;
             sem_init(&never, 0, 0);
             timespec end = in_3ms(CLOCK_REALTIME);
             return sem_timedwait(&never, &end) == -1 && errno == ETIMEDOUT;
         }},
        {"pthread_cond_timedwait",
         [=] {
             pthread_cond_t never = PTHREAD_COND_INITIALIZER;
             std::mutex mutex;
             std::lock_guard held(mutex);
             timespec end = in_3ms(CLOCK_REALTIME);
             int error;
             while (!(error = pthread_cond_timedwait(&never, mutex.native_handle(), &end))) {}
             return error == ETIMEDOUT;
         }},
        {"future",
         [] {
             std::promise<int> never;
             return never.get_future().wait_for(3ms) == std::future_status::timeout;
         }},
    };
    for (const auto& wait : waits) {
        double real_start = real_microseconds();
        // Linux's timers are 50 microseconds late.
        expect_time(wait.first, microseconds_of([&] { EXPECT(wait.second()); }), 3050, 1);
        EXPECT(real_microseconds() - real_start > 2990);
    }
}

CASE(the_gpu_works_for_as_long_as_the_host_sleeps) {
    warm_up();
    delay<<<1, 1>>>(1000);
    Event end;
    usleep(800);
    EXPECT_STATUS(hipEventQuery(end), hipErrorNotReady);
    usleep(200);
    CHECK(hipEventQuery(end));
}

CASE(another_threads_sleep_shows_after_a_join) {
    warm_up();
    expect_time("join", microseconds_of([] { std::thread(usleep, 2000).join(); }), 2050, 1);
}

CASE(a_time_out_waits_for_the_simulation) {
    warm_up();
    Stream stream;
    std::promise<void> done;
    auto finish = [](hipStream_t, hipError_t, void* done) {
        static_cast<std::promise<void>*>(done)->set_value();
    };
    auto wait = [&] {
        delay<<<1, 1, 0, stream>>>(500);
        CHECK(hipStreamAddCallback(stream, finish, &done, 0));
        EXPECT(done.get_future().wait_for(600us) == std::future_status::ready);
    };
    expect_time("callback", microseconds_of(wait), 500);
    CHECK(hipStreamSynchronize(stream));
}

CASE(a_wait_that_outlasts_its_real_time_is_still_woken) {
    warm_up();
    std::atomic<int> word = 0;
    std::thread waker([&] {
        usleep(100);
        compute_for(5000);
        word = 1;
        compute_for(10000);
        syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
    });
    timespec timeout{0, 1'000'000};
    EXPECT(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &timeout) == 0);
    waker.join();
}

CASE(polling_ends_when_the_kernel_does) {
    warm_up();
    Stream stream;
    auto poll_event = [] {
        delay<<<1, 1>>>(200);
        for (Event end; hipEventQuery(end) == hipErrorNotReady;) {}
    };
    expect_time("polling an event", microseconds_of(poll_event), 200);
    auto poll_stream = [&] {
        delay<<<1, 1, 0, stream>>>(200);
        while (hipStreamQuery(stream) == hipErrorNotReady) {}
    };
    expect_time("polling a stream", microseconds_of(poll_stream), 200);
}

CASE(streams_overlap_unless_one_waits_for_the_other) {
    warm_up();
    Stream first, second;
    auto both = [&](hipStream_t later, bool wait) {
        return microseconds_of([&] {
            delay<<<1, 1, 0, first>>>(200);
            if (wait) CHECK(hipStreamWaitEvent(later, Event(first), 0));
            delay<<<1, 1, 0, later>>>(200);
            CHECK(hipStreamSynchronize(first));
            CHECK(hipStreamSynchronize(later));
        });
    };
    expect_time("two streams", both(second, false), 200);
    expect_time("one stream", both(first, false), 400);
    expect_time("one waits", both(second, true), 400);
}

CASE(streams_that_compete_for_memory) {
    constexpr int count = 1 << 13, rounds = 4;
    DeviceArray<int> ones(std::vector<int>(count, 1)), first(count), second(count);
    Stream streams[2];
    auto compete = [&] {
        for (int round = 0; round < rounds; round++) {
            add<<<count / 256, 256, 0, streams[0]>>>(ones.data, first.data);
            add<<<count / 256, 256, 0, streams[1]>>>(ones.data, second.data);
        }
        // The order in which hipDeviceSynchronize takes them depends on their addresses.
        for (const Stream& stream : streams) CHECK(hipStreamSynchronize(stream));
    };
    std::printf("competing: %.3f\n", microseconds_of(compete));
    expect_each(first.read(), [](int) { return rounds; });
    expect_each(second.read(), [](int) { return rounds; });
}

CASE(printf_is_served_while_time_stands_still) {
    auto print = [] {
        for_each(1, [] __device__(int) { printf("from the GPU\n"); });
        CHECK(hipDeviceSynchronize());
    };
    std::printf("printf: %.3f\n", microseconds_of(print));
    // Meanwhile the runtime's thread that serves printf times out again and again.
    auto wait_for_a_child = [] { EXPECT(system("sleep 0.1") == 0); };
    expect_time("waiting for a child", microseconds_of(wait_for_a_child), 0, 1);
}

CASE(launches_take_time) {
    warm_up();
    auto launch_ten = [] {
        for (int i = 0; i < 10; i++) delay<<<1, 1>>>(0);
    };
    std::printf("each launch: %.3f\n", microseconds_of(launch_ten) / 10);
}

CASE(a_copy_takes_the_time_of_the_link) {
    constexpr size_t bytes = 10'000'000;
    DeviceArray<char> device(bytes);
    void* pinned;
    CHECK(hipHostMalloc(&pinned, bytes));
    auto copy = [&] { CHECK(hipMemcpy(device.data, pinned, bytes, hipMemcpyHostToDevice)); };
    expect_time("copy", microseconds_of(copy), bytes / 1e3 / atoi(getenv("LINK_GB_S")));
    CHECK(hipHostFree(pinned));
}

// The cases from here on leave something to the host's speed.

CASE(chance_signals_interrupt_a_sleep) {
    warm_up();
    std::signal(SIGALRM, [](int) {});
    itimerval every_5ms{{0, 5000}, {0, 5000}}, never{};
    setitimer(ITIMER_REAL, &every_5ms, nullptr);
    double slept = microseconds_of([] { std::this_thread::sleep_for(30ms); });
    setitimer(ITIMER_REAL, &never, nullptr);
    EXPECT(slept >= 30'000 && slept < 30'200);
}

CASE(chance_a_thread_keeps_calling_the_driver) {
    std::atomic<bool> done{false};
    std::thread caller([&] {
        while (!done) close(open("/dev/kfd", O_RDWR));
    });
    run_delay(100);
    done = true;
    caller.join();
}

CASE(chance_the_host_spins_on_memory_and_then_uses_another_stream) {
    int* flags;
    CHECK(hipHostMalloc(&flags, 2 * sizeof(int), hipHostMallocCoherent));
    volatile int *from_gpu = flags, *from_host = flags + 1;
    *from_gpu = *from_host = 0;
    Stream first, second;
    auto handshake = [=] __device__(int) {
        *from_gpu = 1;
        __threadfence_system();
        while (!*from_host) {}
    };
    for_each(1, handshake, first);
    while (!*from_gpu) {}
    delay<<<1, 1, 0, second>>>(1);
    *from_host = 1;
    CHECK(hipDeviceSynchronize());
}
