/* The policy that leaves managed memory to the driver, and tells it where the memory should be.
 *
 * The driver takes a page back when the host touches it. The process's page map shows which pages
 * the host has, so a launch prefetches only those. Nothing here can change a result. */
#include "pager.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The driver moves memory in blocks of this size. */
#define BLOCK (2 * MEBIBYTE)
#define PRESENT (1ul << 63)

struct prefetch {
    char *start;
    size_t size;
    STAILQ_ENTRY(prefetch) link;
};
STAILQ_HEAD(prefetches, prefetch);

static atomic_bool has_new;

void advise(struct allocation *allocation)
{
    static const int advice[] = {hipMemAdviseSetCoarseGrain, hipMemAdviseSetPreferredLocation,
                                 hipMemAdviseSetAccessedBy};
    for (size_t index = 0; index < sizeof advice / sizeof *advice; index++)
        if (REAL(hipMemAdvise)(allocation->start, allocation->requested_size, advice[index], 0))
            REAL(hipGetLastError)();
    has_new = true;
}

/* Without a fault the host cannot have got a page back. */
static bool has_faulted(void)
{
    static atomic_long seen;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    long faults = usage.ru_minflt + usage.ru_majflt;
    return atomic_exchange(&seen, faults) != faults;
}

static bool is_on_host(int page_map, const char *start, size_t size)
{
    uint64_t entries[BLOCK / PAGE], all = 0;
    size_t count = round_up(size, PAGE) / PAGE, first = (uintptr_t)start / PAGE;
    if (pread(page_map, entries, count * sizeof *entries, first * sizeof *entries) < 0)
        return true;
    for (size_t index = 0; index < count; index++)
        all |= entries[index];
    return all & PRESENT;
}

static void plan(struct prefetches *planned, struct allocation *allocation, int page_map)
{
    struct prefetch *last = NULL;
    char *end = allocation->start + allocation->requested_size;
    for (char *start = allocation->start; start < end;) {
        size_t size = smaller(BLOCK - (uintptr_t)start % BLOCK, end - start);
        if (allocation->was_prefetched && !is_on_host(page_map, start, size)) {
            last = NULL;
        } else if (last) {
            last->size += size;
        } else if ((last = malloc(sizeof *last))) {
            *last = (struct prefetch){start, size};
            STAILQ_INSERT_TAIL(planned, last, link);
        }
        start += size;
    }
    allocation->was_prefetched = true;
}

/* The host is taken to touch memory only after it has waited for the GPU. */
void prefetch_advised(hipStream_t stream, bool is_alone)
{
    if (LIST_EMPTY(&all_allocations) || is_capturing())
        return;
    bool looks = is_alone && has_faulted();
    if (!atomic_exchange(&has_new, false) && !looks)
        return;
    struct prefetches planned = STAILQ_HEAD_INITIALIZER(planned);
    struct allocation *allocation;
    int page_map = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    lock_pager();
    LIST_FOREACH(allocation, &all_allocations, link)
        if (looks || !allocation->was_prefetched)
            plan(&planned, allocation, page_map);
    unlock_pager();
    if (page_map >= 0)
        close(page_map);
    for (struct prefetch *prefetch; (prefetch = STAILQ_FIRST(&planned)); free(prefetch)) {
        STAILQ_REMOVE_HEAD(&planned, link);
        if (REAL(hipMemPrefetchAsync)(prefetch->start, prefetch->size, 0, stream) != hipSuccess)
            REAL(hipGetLastError)();
    }
}
