/* Finds the allocation at an address, in two steps however many there are, and with no lock. */
#include "pager.h"

#define ADDRESSES (1ul << 47)
#define LEAF_PAGES (1ul << 18)

typedef struct allocation *_Atomic entry;

struct allocations all_allocations;
static entry *_Atomic leaves[ADDRESSES / PAGE / LEAF_PAGES];

struct allocation *allocation_at(const void *address)
{
    size_t page = (uintptr_t)address / PAGE;
    entry *leaf = (uintptr_t)address < ADDRESSES ? leaves[page / LEAF_PAGES] : NULL;
    return leaf ? leaf[page % LEAF_PAGES] : NULL;
}

struct mirror *mirror_at(const void *address)
{
    struct allocation *allocation = allocation_at(address);
    return allocation ? allocation->mirror : NULL;
}

static void set_entries(const struct allocation *range, struct allocation *value)
{
    size_t first = (uintptr_t)range->start / PAGE;
    for (size_t page = first; page < first + range->size / PAGE; page++)
        atomic_store_explicit(&leaves[page / LEAF_PAGES][page % LEAF_PAGES], value,
                              memory_order_release);
}

bool add_allocation(struct allocation *allocation)
{
    uintptr_t start = (uintptr_t)allocation->start, last = start + allocation->size - 1;
    if (start % PAGE || last >= ADDRESSES)
        return false;
    for (size_t leaf = start / PAGE / LEAF_PAGES; leaf <= last / PAGE / LEAF_PAGES; leaf++) {
        if (!leaves[leaf])
            leaves[leaf] =
                (entry *)map_memory(NULL, LEAF_PAGES * sizeof(entry), PROT_READ | PROT_WRITE);
        if (!leaves[leaf])
            return false;
    }
    set_entries(allocation, allocation);
    LIST_INSERT_HEAD(&all_allocations, allocation, link);
    return true;
}

void remove_allocation(struct allocation *allocation)
{
    set_entries(allocation, NULL);
    LIST_REMOVE(allocation, link);
}
