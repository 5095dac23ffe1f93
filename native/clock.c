/* The clocks of the program and of the runtime.
 *
 * In timing mode the program's clocks show simulated time once ROCr has started, and go on from
 * where they stood. ROCr keeps the real clocks, by which it measures its own spinning.
 *
 * In either mode HIP and OpenCL get the device's time. They stamp a command with the monotonic
 * clock when they have no timestamp from the GPU, and subtract the one kind from the other. On
 * hardware the two are the same clock. */
#include "shim.h"

#include <sys/time.h>

/* What a reading takes. Without it, a loop that waits for the clock would never end. */
#define READING 20

/* A thread that waits for a real GPU spins, so programs also time kernels by processor time. */
static const clockid_t simulated_clocks[] = {
    CLOCK_REALTIME,           CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC, CLOCK_MONOTONIC_COARSE,
    CLOCK_PROCESS_CPUTIME_ID, CLOCK_MONOTONIC_RAW,   CLOCK_BOOTTIME,  CLOCK_TAI,
};

/* What each clock shows beyond simulated time. */
static struct {
    bool simulated;
    uint64_t offset;
} clocks[CLOCK_TAI + 1];

/* The session in which the clocks were switched. A forked child is not in it. */
static struct status *_Atomic switched;

uint64_t real_time(clockid_t clock)
{
    struct timespec time;
    NEXT(clock_gettime)(clock, &time);
    return nanoseconds_in(time);
}

uint64_t advance_host_time(uint64_t earliest, uint64_t duration)
{
    uint64_t before = __atomic_load_n(&status->host_ns, __ATOMIC_RELAXED), after;
    do
        after = larger(larger(before, earliest), device_time()) + duration;
    while (!__atomic_compare_exchange_n(&status->host_ns, &before, after, true, __ATOMIC_SEQ_CST,
                                        __ATOMIC_RELAXED));
    return after;
}

void switch_clocks(void)
{
    if (switched == status || !status->simulated_clocks)
        return;
    for (size_t index = 0; index < LENGTH(simulated_clocks); index++) {
        clockid_t clock = simulated_clocks[index];
        clocks[clock].simulated = true;
        clocks[clock].offset = real_time(clock) - host_time();
    }
    switched = status;
}

bool is_simulated(clockid_t clock, const void *caller)
{
    return status && switched == status && (size_t)clock < LENGTH(clocks) &&
           clocks[clock].simulated && caller_at(caller) == CALLER_PROGRAM;
}

uint64_t simulated_time(clockid_t clock)
{
    return host_time() + clocks[clock].offset;
}

static struct timespec read_clock(clockid_t clock)
{
    await_touched_pages();
    return timespec_of(advance_host_time(0, READING) + clocks[clock].offset);
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (SIMULATED(clock)) {
        *time = read_clock(clock);
        return 0;
    }
    if (clock != CLOCK_MONOTONIC || !status || CALLER() != CALLER_CLR)
        return NEXT(clock_gettime)(clock, time);
    struct call call = {.request.kind = KIND_CLOCK, .reply.value = device_time()};
    if (status->timed && call_in_session(&call) < 0)
        return NEXT(clock_gettime)(clock, time);
    *time = timespec_of(call.reply.value);
    return 0;
}

EXPORT int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
    /* libc's header promises that there is a `time`, and Linux does not insist. */
    struct timeval *volatile wanted = time;
    int result = NEXT(gettimeofday)(time, zone);
    if (result == 0 && wanted && SIMULATED(CLOCK_REALTIME)) {
        struct timespec now = read_clock(CLOCK_REALTIME);
        TIMESPEC_TO_TIMEVAL(time, &now);
    }
    return result;
}

EXPORT time_t time(time_t *copy)
{
    if (!SIMULATED(CLOCK_REALTIME))
        return NEXT(time)(copy);
    time_t now = read_clock(CLOCK_REALTIME).tv_sec;
    return copy ? *copy = now : now;
}

EXPORT int timespec_get(struct timespec *time, int base)
{
    if (base != TIME_UTC || !SIMULATED(CLOCK_REALTIME))
        return NEXT(timespec_get)(time, base);
    *time = read_clock(CLOCK_REALTIME);
    return base;
}

EXPORT clock_t clock(void)
{
    if (!SIMULATED(CLOCK_PROCESS_CPUTIME_ID))
        return NEXT(clock)();
    return nanoseconds_in(read_clock(CLOCK_PROCESS_CPUTIME_ID)) / (SECOND / CLOCKS_PER_SEC);
}
