/* Finds the runtime's functions, and says where the program has called them. */
#include "checker.h"

#include <execinfo.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MOST_CALLERS 10

void *find_function(const char *name)
{
    void *real = dlsym(RTLD_NEXT, name) ?: wavetank_find_function(name);
    if (!real) {
        fprintf(stderr, "wavetank: the program calls %s, which its ROCm lacks\n", name);
        _Exit(127); /* as the dynamic loader does */
    }
    return real;
}

bool is_checked(const char *check)
{
    return strstr(getenv("WAVETANK_CHECKS") ?: "", check);
}

struct place {
    uintptr_t address;
    const char *file;
};

static int look_in(struct dl_phdr_info *object, size_t size, void *wanted)
{
    struct place *place = wanted;
    for (const ElfW(Phdr) *it = object->dlpi_phdr; it < object->dlpi_phdr + object->dlpi_phnum; it++) {
        if (it->p_type == PT_LOAD && place->address - object->dlpi_addr - it->p_vaddr < it->p_memsz) {
            *place = (struct place){place->address - object->dlpi_addr, object->dlpi_name};
            return 1;
        }
    }
    return 0;
}

/* dladdr would search the symbols too, which in a large library takes milliseconds. */
static struct place place_of(const void *address)
{
    struct place place = {(uintptr_t)address, NULL};
    dl_iterate_phdr(look_in, &place);
    return place;
}

bool is_in_library(const void *address, const char *name)
{
    return strstr(place_of(address).file ?: "", name);
}

static const char *program(void)
{
    static char path[PATH_MAX];
    return path[0] || readlink("/proc/self/exe", path, sizeof path - 1) > 0 ? path : "";
}

void note_call(uint32_t note, const void *address, size_t size, struct note_details details,
               const char *function)
{
    struct {
        struct note_details details;
        char text[PATH_MAX];
    } payload;
    void *callers[MOST_CALLERS];
    int count = function ? backtrace(callers, MOST_CALLERS) : 0;
    size_t length = snprintf(payload.text, sizeof payload.text, "%s", function ?: "");
    payload.details = details;
    for (int index = 0; index < count; index++) {
        struct place place = place_of(callers[index]);
        if (!place.file)
            continue;
        size_t room = sizeof payload.text - length;
        size_t added = snprintf(payload.text + length, room, "\n%#lx %s", place.address,
                                *place.file ? place.file : program());
        length += added < room ? added : 0;
    }
    wavetank_note(note, (uintptr_t)address, size, &payload, sizeof details + length);
}
