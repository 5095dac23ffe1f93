/* Tells ROCm's calls into libc from the program's, by their return addresses. */
#include "shim.h"

#include <link.h>
#include <string.h>

enum { HIP, OPENCL, ROCR };

static struct {
    const char *name;
    enum caller caller;
    _Atomic uintptr_t start, end;
} libraries[] = {
    [HIP] = {"libamdhip64", CALLER_CLR},
    [OPENCL] = {"libamdocl", CALLER_CLR},
    [ROCR] = {"libhsa-runtime64", CALLER_ROCR},
};

static void note_code(const struct dl_phdr_info *object, const ElfW(Phdr) * segment)
{
    for (size_t index = 0; index < LENGTH(libraries); index++) {
        if (strstr(basename(object->dlpi_name), libraries[index].name)) {
            libraries[index].start = object->dlpi_addr + segment->p_vaddr;
            libraries[index].end = libraries[index].start + segment->p_memsz;
        }
    }
}

static int note_object(struct dl_phdr_info *object, size_t size, void *unused)
{
    for (size_t index = 0; index < object->dlpi_phnum; index++)
        if (object->dlpi_phdr[index].p_type == PT_LOAD && object->dlpi_phdr[index].p_flags & PF_X)
            note_code(object, &object->dlpi_phdr[index]);
    return 0;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *unused)
{
    return object->dlpi_adds;
}

void find_runtime(void)
{
    static atomic_int loads_seen;
    int loads = dl_iterate_phdr(count_loads, NULL);
    if (loads != loads_seen)
        dl_iterate_phdr(note_object, NULL);
    loads_seen = loads;
}

/* RTLD_NEXT does not reach a runtime that came with a plug-in, such as a Python extension. */
EXPORT void *wavetank_find_function(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    if (function)
        return function;
    find_runtime();
    Dl_info library;
    if (!dladdr((void *)libraries[strncmp(name, "hsa_", 4) ? HIP : ROCR].start, &library))
        return NULL;
    void *handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (handle) {
        function = dlsym(handle, name);
        dlclose(handle);
    }
    return function;
}

enum caller caller_at(const void *address)
{
    address = behind_tracer(address);
    for (size_t index = 0; index < LENGTH(libraries); index++)
        if (libraries[index].start <= (uintptr_t)address &&
            (uintptr_t)address < libraries[index].end)
            return libraries[index].caller;
    return CALLER_PROGRAM;
}
