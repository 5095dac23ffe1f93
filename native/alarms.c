/* Makes a wait with a time-out last until its time has passed both really and in the simulation.
 *
 * The thread waits as it meant to, so that whatever it waits for can still wake it. If that times
 * out before the driver has brought the clock to the deadline, it waits again. */
#include "shim.h"

/* Linux's default timer slack, by which every sleep is late. */
#define SLACK (50 * MICROSECOND)
#define LONGEST_EXTENSION (4 * MILLISECOND)

static void tell_driver(uint64_t deadline)
{
    static THREAD_LOCAL char thread;
    int before = errno;
    struct alarm_setting setting = {(uintptr_t)&thread, deadline};
    struct call call = {.request.kind = KIND_ALARM, .payload = &setting};
    call.sent_size = sizeof setting;
    call_in_session(&call);
    errno = before;
}

bool is_valid_time(const struct timespec *time)
{
    return time && (uint64_t)time->tv_nsec < SECOND && (uint64_t)time->tv_sec < INT64_MAX / SECOND;
}

struct alarm alarm_after(uint64_t duration)
{
    struct alarm alarm = {.next_wait = duration, .real_start = real_time(CLOCK_MONOTONIC)};
    if (duration && duration < NEVER) {
        alarm.start = host_time();
        alarm.deadline = alarm.start + duration + SLACK;
        tell_driver(alarm.deadline);
    }
    return alarm;
}

struct alarm alarm_at(clockid_t clock, const struct timespec *deadline)
{
    uint64_t now = simulated_time(clock);
    return alarm_after(larger(nanoseconds_in(*deadline), now) - now);
}

struct timespec real_deadline(const struct alarm *alarm, clockid_t clock)
{
    return timespec_of(real_time(clock) + alarm->next_wait);
}

bool waits_on(struct alarm *alarm, int error)
{
    if (!alarm->deadline)
        return false;
    if (error == ETIMEDOUT && device_time() < alarm->deadline) {
        alarm->next_wait = smaller(SLACK + alarm->overtime / 8, LONGEST_EXTENSION);
        alarm->overtime += alarm->next_wait;
        return true;
    }
    /* Or a sleep that signals keep interrupting would never get any nearer to its end. */
    if (error == EINTR) {
        uint64_t slept = real_time(CLOCK_MONOTONIC) - alarm->real_start;
        advance_host_time(smaller(alarm->start + slept, alarm->deadline), 0);
    }
    tell_driver(0);
    return false;
}

struct timespec time_left(const struct alarm *alarm)
{
    if (!alarm->deadline)
        return timespec_of(alarm->next_wait);
    uint64_t now = host_time() + SLACK;
    return timespec_of(larger(alarm->deadline, now) - now);
}
