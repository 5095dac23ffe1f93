/* libc's sleeps, and its waits for descriptors, on the simulated clock. */
#include "shim.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

/* Returns 0 or the number of the error. */
static int sleep_out(struct alarm alarm, struct timespec *left)
{
    int error;
    do
        error = NEXT(clock_nanosleep)(CLOCK_MONOTONIC, 0, &NEXT_WAIT(alarm), NULL);
    while (waits_on(&alarm, error ?: ETIMEDOUT));
    if (error && left)
        *left = time_left(&alarm);
    return error;
}

EXPORT int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                           struct timespec *left)
{
    if (!SIMULATED(clock) || !is_valid_time(time))
        return NEXT(clock_nanosleep)(clock, flags, time, left);
    if (flags & TIMER_ABSTIME)
        return sleep_out(alarm_at(clock, time), NULL);
    return sleep_out(alarm_after(nanoseconds_in(*time)), left);
}

EXPORT int nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (!SIMULATED(CLOCK_MONOTONIC) || !is_valid_time(duration))
        return NEXT(nanosleep)(duration, left);
    return sleep_out(alarm_after(nanoseconds_in(*duration)), left) ? fail(EINTR) : 0;
}

EXPORT int usleep(useconds_t microseconds)
{
    if (!SIMULATED(CLOCK_MONOTONIC))
        return NEXT(usleep)(microseconds);
    return sleep_out(alarm_after(microseconds * MICROSECOND), NULL) ? fail(EINTR) : 0;
}

EXPORT unsigned sleep(unsigned seconds)
{
    if (!SIMULATED(CLOCK_MONOTONIC))
        return NEXT(sleep)(seconds);
    struct timespec left = {0};
    sleep_out(alarm_after(seconds * SECOND), &left);
    return left.tv_sec;
}

/* These calls return how many descriptors are ready. */
static int error_of(int ready)
{
    return ready < 0 ? errno : ready ? 0 : ETIMEDOUT;
}

static int poll_out(struct alarm alarm, struct pollfd *watched, nfds_t count, const sigset_t *mask)
{
    int ready;
    do
        ready = NEXT(ppoll)(watched, count, &NEXT_WAIT(alarm), mask);
    while (waits_on(&alarm, error_of(ready)));
    return ready;
}

EXPORT int poll(struct pollfd *watched, nfds_t count, int milliseconds)
{
    if (!SIMULATED(CLOCK_MONOTONIC) || milliseconds <= 0)
        return NEXT(poll)(watched, count, milliseconds);
    return poll_out(alarm_after(milliseconds * MILLISECOND), watched, count, NULL);
}

EXPORT int ppoll(struct pollfd *watched, nfds_t count, const struct timespec *timeout,
                 const sigset_t *mask)
{
    if (!SIMULATED(CLOCK_MONOTONIC) || !is_valid_time(timeout))
        return NEXT(ppoll)(watched, count, timeout, mask);
    return poll_out(alarm_after(nanoseconds_in(*timeout)), watched, count, mask);
}

static int epoll_out(struct alarm alarm, int epoll, struct epoll_event *events, int most,
                     const sigset_t *mask)
{
    int ready;
    do
        ready = NEXT(epoll_pwait)(epoll, events, most, alarm.next_wait / MILLISECOND ?: 1, mask);
    while (waits_on(&alarm, error_of(ready)));
    return ready;
}

EXPORT int epoll_wait(int epoll, struct epoll_event *events, int most, int milliseconds)
{
    if (!SIMULATED(CLOCK_MONOTONIC) || milliseconds <= 0)
        return NEXT(epoll_wait)(epoll, events, most, milliseconds);
    return epoll_out(alarm_after(milliseconds * MILLISECOND), epoll, events, most, NULL);
}

EXPORT int epoll_pwait(int epoll, struct epoll_event *events, int most, int milliseconds,
                       const sigset_t *mask)
{
    if (!SIMULATED(CLOCK_MONOTONIC) || milliseconds <= 0)
        return NEXT(epoll_pwait)(epoll, events, most, milliseconds, mask);
    return epoll_out(alarm_after(milliseconds * MILLISECOND), epoll, events, most, mask);
}

/* A time-out empties the sets, so each wait starts from a copy. */
static int select_out(struct alarm *alarm, int count, fd_set *sets[3], const sigset_t *mask)
{
    size_t size = count > 0 ? (count + 7ul) / 8 : 0;
    fd_set copies[3];
    for (int index = 0; index < 3; index++)
        if (sets[index])
            memcpy(&copies[index], sets[index], size);
    int ready;
    do {
        for (int index = 0; index < 3; index++)
            if (sets[index])
                memcpy(sets[index], &copies[index], size);
        ready = NEXT(pselect)(count, sets[0], sets[1], sets[2], &NEXT_WAIT(*alarm), mask);
    } while (waits_on(alarm, error_of(ready)));
    return ready;
}

EXPORT int select(int count, fd_set *reads, fd_set *writes, fd_set *errors, struct timeval *timeout)
{
    struct timespec time = {-1};
    if (timeout)
        TIMEVAL_TO_TIMESPEC(timeout, &time);
    if (!SIMULATED(CLOCK_MONOTONIC) || !is_valid_time(&time) || count > FD_SETSIZE)
        return NEXT(select)(count, reads, writes, errors, timeout);
    struct alarm alarm = alarm_after(nanoseconds_in(time));
    int ready = select_out(&alarm, count, (fd_set *[]){reads, writes, errors}, NULL);
    time = time_left(&alarm);
    TIMESPEC_TO_TIMEVAL(timeout, &time);
    return ready;
}

EXPORT int pselect(int count, fd_set *reads, fd_set *writes, fd_set *errors,
                   const struct timespec *timeout, const sigset_t *mask)
{
    if (!SIMULATED(CLOCK_MONOTONIC) || !is_valid_time(timeout) || count > FD_SETSIZE)
        return NEXT(pselect)(count, reads, writes, errors, timeout, mask);
    struct alarm alarm = alarm_after(nanoseconds_in(*timeout));
    return select_out(&alarm, count, (fd_set *[]){reads, writes, errors}, mask);
}
