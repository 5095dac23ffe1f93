/* Waits of one thread for another, with their deadlines on the simulated clock. */
#include "shim.h"

#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/syscall.h>

/* Between two waits on a condition variable its signal can be lost. So after this long the wait
 * ends as a spurious wake-up, and the program looks for itself. */
#define LONGEST_CONDITION_OVERTIME (100 * MILLISECOND)

/* Defines the two forms of a wait for an object: with a given clock, and with the time of day.
 * `error` makes the number of the error of the wait's `result`. */
#define TIMED_WAIT(plain, clocked, type, error)                                        \
    static int simulated_##clocked(type *object, clockid_t clock, struct alarm alarm)  \
    {                                                                                  \
        int result;                                                                    \
        do {                                                                           \
            struct timespec deadline = real_deadline(&alarm, clock);                   \
            result = NEXT(clocked)(object, clock, &deadline);                          \
        } while (waits_on(&alarm, error));                                             \
        return result;                                                                 \
    }                                                                                  \
    EXPORT int clocked(type *object, clockid_t clock, const struct timespec *deadline) \
    {                                                                                  \
        if (!SIMULATED(clock) || !is_valid_time(deadline))                             \
            return NEXT(clocked)(object, clock, deadline);                             \
        return simulated_##clocked(object, clock, alarm_at(clock, deadline));          \
    }                                                                                  \
    EXPORT int plain(type *object, const struct timespec *deadline)                    \
    {                                                                                  \
        if (!SIMULATED(CLOCK_REALTIME) || !is_valid_time(deadline))                    \
            return NEXT(plain)(object, deadline);                                      \
        struct alarm alarm = alarm_at(CLOCK_REALTIME, deadline);                       \
        return simulated_##clocked(object, CLOCK_REALTIME, alarm);                     \
    }

TIMED_WAIT(sem_timedwait, sem_clockwait, sem_t, result ? errno : 0)
TIMED_WAIT(pthread_mutex_timedlock, pthread_mutex_clocklock, pthread_mutex_t, result)
TIMED_WAIT(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, pthread_rwlock_t, result)
TIMED_WAIT(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, pthread_rwlock_t, result)

static int await_condition(pthread_cond_t *condition, pthread_mutex_t *mutex, clockid_t clock,
                           struct alarm alarm)
{
    int error;
    do {
        struct timespec deadline = real_deadline(&alarm, clock);
        error = NEXT(pthread_cond_clockwait)(condition, mutex, clock, &deadline);
        if (error == ETIMEDOUT && alarm.overtime > LONGEST_CONDITION_OVERTIME)
            error = 0;
    } while (waits_on(&alarm, error));
    return error;
}

EXPORT int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  clockid_t clock, const struct timespec *deadline)
{
    if (!SIMULATED(clock) || !is_valid_time(deadline))
        return NEXT(pthread_cond_clockwait)(condition, mutex, clock, deadline);
    return await_condition(condition, mutex, clock, alarm_at(clock, deadline));
}

EXPORT int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *mutex,
                                  const struct timespec *deadline)
{
    /* Before glibc 2.36, dlsym finds a version for an older kind of condition variable. */
    static __typeof__(pthread_cond_timedwait) *_Atomic hidden;
    if (!hidden)
        hidden = dlvsym(RTLD_NEXT, "pthread_cond_timedwait", "GLIBC_2.3.2");
    if (!SIMULATED(CLOCK_REALTIME) || !is_valid_time(deadline))
        return hidden(condition, mutex, deadline);
    /* The variable's clock cannot be asked for, but the two that it can be are decades apart. */
    bool is_date = nanoseconds_in(*deadline) > simulated_time(CLOCK_REALTIME) / 2;
    clockid_t clock = is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    return await_condition(condition, mutex, clock, alarm_at(clock, deadline));
}

/* Not libc's, since the shim makes system calls before it can look anything up. */
static long system_call(long number, const long arguments[6])
{
    register long fourth __asm__("r10") = arguments[3];
    register long fifth __asm__("r8") = arguments[4];
    register long sixth __asm__("r9") = arguments[5];
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]),
                       "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return result < 0 && result > -4096 ? fail(-result) : result;
}

enum { FUTEX_OPERATION = 1, FUTEX_TIME = 3 };

static long await_futex(long arguments[6], clockid_t clock, bool has_deadline)
{
    struct timespec time = *(struct timespec *)arguments[FUTEX_TIME];
    struct alarm alarm = has_deadline ? alarm_at(clock, &time) : alarm_after(nanoseconds_in(time));
    arguments[FUTEX_TIME] = (long)&time;
    long result;
    do {
        time = has_deadline ? real_deadline(&alarm, clock) : NEXT_WAIT(alarm);
        result = system_call(SYS_futex, arguments);
    } while (waits_on(&alarm, result ? errno : 0));
    /* The word changed between two waits. Had they been one, that would have been a wake-up. */
    return result && errno == EAGAIN && alarm.overtime ? 0 : result;
}

/* C++'s futures and semaphores, and Rust, wait this way. */
EXPORT long syscall(long number, ...)
{
    long arguments[6];
    va_list list;
    va_start(list, number);
    for (size_t index = 0; index < LENGTH(arguments); index++)
        arguments[index] = va_arg(list, long);
    va_end(list);
    int operation = arguments[FUTEX_OPERATION], command = operation & FUTEX_CMD_MASK;
    clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
    if (number == SYS_futex && (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
        SIMULATED(clock) && is_valid_time((struct timespec *)arguments[FUTEX_TIME]))
        return await_futex(arguments, clock, command == FUTEX_WAIT_BITSET);
    return system_call(number, arguments);
}
