/* Says which signals the host has seen raised. Work that it submits later comes after theirs. */
#include "checker.h"

#include <stdlib.h>

static bool checks_races;

__attribute__((constructor)) static void begin(void)
{
    checks_races = is_checked("race");
}

/* The runtime gives a signal the value 1 for as long as its packet is not done. */
static int64_t saw(uint64_t signal, int64_t value)
{
    if (checks_races && value != 1)
        wavetank_note(NOTE_SAW_SIGNAL, signal, 0, NULL, 0);
    return value;
}

#define LOADS(name)                            \
    EXPORT int64_t name(uint64_t signal)       \
    {                                          \
        return saw(signal, REAL(name)(signal)); \
    }
#define WAITS(name)                                                                            \
    EXPORT int64_t name(uint64_t signal, int condition, int64_t operand, uint64_t timeout, int state) \
    {                                                                                          \
        return saw(signal, REAL(name)(signal, condition, operand, timeout, state));            \
    }

LOADS(hsa_signal_load_relaxed)
LOADS(hsa_signal_load_scacquire)
LOADS(hsa_signal_load_acquire)
WAITS(hsa_signal_wait_relaxed)
WAITS(hsa_signal_wait_scacquire)
WAITS(hsa_signal_wait_acquire)

typedef bool handler_function(int64_t value, void *argument);
struct handler {
    uint64_t signal;
    handler_function *function;
    void *argument;
};

static bool handle(int64_t value, void *argument)
{
    struct handler *handler = argument;
    bool goes_on = handler->function(saw(handler->signal, value), handler->argument);
    if (!goes_on)
        free(handler);
    return goes_on;
}

EXPORT int hsa_amd_signal_async_handler(uint64_t signal, int condition, int64_t operand,
                                        handler_function *function, void *argument)
{
    struct handler *handler = checks_races && function ? malloc(sizeof *handler) : NULL;
    if (!handler)
        return REAL(hsa_amd_signal_async_handler)(signal, condition, operand, function, argument);
    *handler = (struct handler){signal, function, argument};
    int error = REAL(hsa_amd_signal_async_handler)(signal, condition, operand, handle, handler);
    if (error)
        free(handler);
    return error;
}

/* These wait for signals that are ROCr's own, or for several. */
#define WAITS_UNSEEN(name, parameters, arguments)              \
    EXPORT int name parameters                                 \
    {                                                          \
        int result = REAL(name) arguments;                     \
        if (checks_races)                                      \
            wavetank_note(NOTE_SAW_EVERYTHING, 0, 0, NULL, 0); \
        return result;                                         \
    }

WAITS_UNSEEN(hsa_memory_copy, (void *to, void *from, size_t size), (to, from, size))
WAITS_UNSEEN(hsa_amd_memory_fill, (void *to, uint32_t value, size_t count), (to, value, count))
WAITS_UNSEEN(hsa_amd_signal_wait_any,
             (uint32_t n, void *signals, void *conditions, void *operands, uint64_t timeout, int state, void *value),
             (n, signals, conditions, operands, timeout, state, value))
