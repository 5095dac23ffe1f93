/* roctx, by which a program names parts of its work. The driver hears of each call if it wants to.
 *
 * As under any profiler, these take the place of the library's own, which only count. */
#include "shim.h"

#include <string.h>
#include <sys/syscall.h>

#define LONGEST_NAME 1024

static THREAD_LOCAL int depth;

static void tell_driver(uint32_t function, uint64_t range, const char *name)
{
    int before = errno;
    if (ensure_attached() == 0 && status->wants_annotations) {
        struct {
            struct roctx_call head;
            char name[LONGEST_NAME];
        } note = {{function, syscall(SYS_gettid), range}};
        size_t length = name ? strnlen(name, LONGEST_NAME) : 0;
        memcpy(note.name, name ? name : "", length);
        call_in_session(&(struct call){
            .request.kind = KIND_ROCTX, .payload = &note, .sent_size = sizeof note.head + length});
    }
    errno = before;
}

EXPORT void roctxMarkA(const char *name)
{
    tell_driver(ROCTX_MARK, 0, name);
}

EXPORT int roctxRangePushA(const char *name)
{
    tell_driver(ROCTX_PUSH, 0, name);
    return depth++;
}

EXPORT int roctxRangePop(void)
{
    tell_driver(ROCTX_POP, 0, NULL);
    return depth ? --depth : -1;
}

EXPORT uint64_t roctxRangeStartA(const char *name)
{
    static _Atomic uint64_t count;
    uint64_t range = ++count;
    tell_driver(ROCTX_START, range, name);
    return range;
}

EXPORT void roctxRangeStop(uint64_t range)
{
    tell_driver(ROCTX_STOP, range, NULL);
}
