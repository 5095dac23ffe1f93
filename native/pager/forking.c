/* Gives a forked child its own copy of managed memory. It has no GPU, and needs no pager. */
#include "pager.h"

static void take_copies(void)
{
    struct allocation *allocation;
    lock_pager();
    LIST_FOREACH(allocation, &all_allocations, link) {
        if (allocation->policy != MIRROR && allocation->policy != DEVICE)
            continue;
        char *copy = map_memory(NULL, allocation->size, PROT_READ | PROT_WRITE);
        if (copy && allocation->mirror)
            read_mirror(allocation->mirror, copy);
        else if (copy)
            memcpy(copy, allocation->start, allocation->size);
        allocation->childs_copy = copy;
    }
}

static void drop_copies(void)
{
    struct allocation *allocation;
    LIST_FOREACH(allocation, &all_allocations, link)
        if (allocation->childs_copy)
            munmap(allocation->childs_copy, allocation->size);
    unlock_pager();
}

static void use_copies(void)
{
    for (struct allocation *allocation; (allocation = LIST_FIRST(&all_allocations));) {
        remove_allocation(allocation);
        if (allocation->childs_copy)
            mremap(allocation->childs_copy, allocation->size, allocation->size,
                   MREMAP_MAYMOVE | MREMAP_FIXED, allocation->start);
    }
    unlock_pager();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(take_copies, drop_copies, use_copies);
}
