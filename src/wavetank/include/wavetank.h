/* Marks regions and checkpoints in a C, C++ or HIP program. Outside wavetank nothing happens.
 *
 * `wavetank --include-dir` prints this file's folder. With glibc before 2.34, link with -ldl. */
#ifndef WAVETANK_H
#define WAVETANK_H

#include <dlfcn.h>
#include <stddef.h>

#ifdef __cplusplus
#define WAVETANK_FUNCTION(type, name) reinterpret_cast<type>(dlsym(NULL, name))
#else
#define WAVETANK_FUNCTION(type, name) (__extension__(type) dlsym(NULL, name))
#endif

/* The kernels launched until the matching end are those of `--region NAME`. Regions nest. */
static inline void wavetank_region_begin(const char *name)
{
    int (*push)(const char *) = WAVETANK_FUNCTION(int (*)(const char *), "roctxRangePushA");
    if (push)
        push(name);
}

/* Ends this thread's innermost region. */
static inline void wavetank_region_end(void)
{
    int (*pop)(void) = WAVETANK_FUNCTION(int (*)(void), "roctxRangePop");
    if (pop)
        pop();
}

/* Under `--checkpoint-dir`, puts the checkpoint before the next kernel to be launched. */
static inline void wavetank_checkpoint(void)
{
    void (*request)(void) = WAVETANK_FUNCTION(void (*)(void), "wavetank_request_checkpoint");
    if (request)
        request();
}

#undef WAVETANK_FUNCTION
#endif
