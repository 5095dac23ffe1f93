/* Gives the runtime the device's time in a guest, as the shim's clock.c does outside one.
 *
 * HIP subtracts stamps of the monotonic clock from the GPU's, which ROCr has scaled to the system's
 * clock. So both get the device's, and an event's time is simulated time. */
#include "../shim.h"

#include <stdarg.h>
#include <sys/ioctl.h>

struct clock_counters {
    uint64_t gpu, cpu, system, system_frequency;
    uint32_t gpu_id, padding;
};
#define GET_CLOCK_COUNTERS _IOWR('K', 0x05, struct clock_counters)

EXPORT int ioctl(int descriptor, unsigned long command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    int result = NEXT(ioctl)(descriptor, command, argument);
    if (result == 0 && (uint32_t)command == GET_CLOCK_COUNTERS && ensure_attached() == 0) {
        struct clock_counters *counters = argument;
        find_runtime();
        counters->gpu = counters->cpu = counters->system = device_time();
    }
    return result;
}

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC || !status || CALLER() != CALLER_CLR)
        return NEXT(clock_gettime)(clock, time);
    *time = timespec_of(device_time());
    return 0;
}
