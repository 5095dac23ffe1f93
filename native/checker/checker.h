/* The checker is preloaded before the shim, in checked runs only. It tells the driver what the
 * device cannot see: the sizes that the program asked for, and what the host has waited for. */
#pragma once

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stddef.h>

#include "protocol.h"

#define EXPORT __attribute__((visibility("default")))

/* Of the shim. */
void wavetank_note(uint32_t note, uintptr_t address, size_t size, void *payload, size_t length);
void *wavetank_find_function(const char *name);

/* The runtime's function of this name. */
#define REAL(name)                                 \
    ({                                             \
        static __typeof__(name) *_Atomic real;     \
        if (!real)                                 \
            real = find_function(#name);           \
        (__typeof__(name) *)real;                  \
    })

/* calls.c */
void *find_function(const char *name);
bool is_checked(const char *check);
bool is_in_library(const void *address, const char *name);
/* With the name of a function, the note also has the calls that the thread is in. */
void note_call(uint32_t note, const void *address, size_t size, struct note_details details,
               const char *function);

/* Unused bytes after an allocation, so that an overrun does not land in the next. A huge one has
 * addresses to itself, with a gap behind them, and may be meant to take all that there is. */
static inline size_t padding_for(size_t size)
{
    const size_t least = 4096, most = 1 << 20, huge = 256 << 20;
    if (size >= huge && size % (2 << 20) == 0)
        return 0;
    return size < least ? least : size < most ? size / least * least : most;
}
