/* What the tracer asks of the shim. */
#pragma once

#include <stdint.h>

/* A call that a thread is in. */
struct traced_call {
    uint64_t number, time; /* the number is 0 if the call is not recorded */
    uint32_t function;
    const void *outer_caller;
};

/* The tracer's own code lies between the two addresses. */
void wavetank_begin_tracing(const void *start, const void *end);
void wavetank_enter(struct traced_call *, uint32_t function, uint64_t argument, const void *caller);
void wavetank_leave(const struct traced_call *, uint64_t result);

/* A function of HIP or HSA, or null if no runtime that is loaded has it. */
void *wavetank_find_function(const char *name);
