/* Gives HIP and OpenCL the device's time.
 *
 * They stamp a command with the monotonic clock when they have no timestamp from the GPU, and
 * subtract the one kind from the other. On hardware the two are the same clock. */
#include "shim.h"

#include <time.h>

#define SECOND 1000000000

EXPORT int clock_gettime(clockid_t clock, struct timespec *time)
{
    struct call call = {.request.kind = KIND_CLOCK};
    if (clock != CLOCK_MONOTONIC || !status || CALLER() != CALLER_CLR || call_in_session(&call) < 0)
        return NEXT(clock_gettime)(clock, time);
    *time = (struct timespec){call.reply.value / SECOND, call.reply.value % SECOND};
    return 0;
}
