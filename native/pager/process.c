/* The pager's place in its process: its policy, the real functions, messages and the lock. */
#include "pager.h"

#include <dlfcn.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

static struct lock pager_lock = {PTHREAD_MUTEX_INITIALIZER};

enum policy chosen_policy(void)
{
    static const char *const names[] = {[MIRROR] = "MIRROR", "DEVICE", "ADVISE"};
    static atomic_int chosen = -1;
    if (chosen >= 0)
        return chosen;
    const char *name = getenv("UTPX_MODE") ?: names[MIRROR];
    for (enum policy policy = MIRROR; policy <= ADVISE; policy++)
        if (!strcmp(name, names[policy]))
            return chosen = policy;
    STOP("UTPX_MODE is \"%s\", and must be MIRROR, DEVICE or ADVISE", name);
}

__attribute__((constructor)) static void choose_at_start(void)
{
    chosen_policy();
}

static int find_hip(struct dl_phdr_info *library, size_t size, void *path)
{
    *(const char **)path = library->dlpi_name;
    return strstr(library->dlpi_name, "libamdhip64") != NULL;
}

void *find_function(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name), *hip;
    /* A plug-in's HIP, such as that of a Python module, is not among the global libraries. */
    const char *path;
    if (!function && dl_iterate_phdr(find_hip, &path) &&
        (hip = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)))
        function = dlsym(hip, name);
    if (!function)
        STOP("the program calls %s, which its libraries lack", name);
    return function;
}

/* A program that asks HIP for a function by name must not get around the pager. */
EXPORT hipError_t hipGetProcAddress(const char *name, void **function, int version, uint64_t flags,
                                    void *status)
{
    hipError_t result = REAL(hipGetProcAddress)(name, function, version, flags, status);
    Dl_info found, own;
    if (result == hipSuccess && dladdr(*function, &found) && found.dli_sname && dladdr(say, &own))
        *function =
            dlsym(dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD), found.dli_sname) ?: *function;
    return result;
}

void say(const char *format, ...)
{
    char text[300];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    dprintf(STDERR_FILENO, "wavetank pager: %s\n", text);
}

void take_lock(struct lock *lock)
{
    sigset_t all, before;
    sigfillset(&all);
    REAL(pthread_sigmask)(SIG_SETMASK, &all, &before);
    pthread_mutex_lock(&lock->mutex);
    lock->holders_signals = before;
}

void release_lock(struct lock *lock)
{
    sigset_t before = lock->holders_signals;
    pthread_mutex_unlock(&lock->mutex);
    REAL(pthread_sigmask)(SIG_SETMASK, &before, NULL);
}

void lock_pager(void)
{
    if (is_courier())
        STOP("the runtime has used managed memory within one of the pager's own copies");
    take_lock(&pager_lock);
}

void unlock_pager(void)
{
    release_lock(&pager_lock);
}
