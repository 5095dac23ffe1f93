/* Keeps the host's view of a mirrored allocation in step with the device's.
 *
 * The allocation is device memory, so every pointer to it is right on the GPU, wherever it is
 * stored. The host's mapping of that memory, the window, is moved aside. At the same addresses the
 * host gets a copy of each granule that it touches, and gives it up before the GPU next works.
 *
 * While work is pending a copy could be stale at once. A fault then puts the window back, and the
 * host reaches the device's memory over the link until the work is known to be done. */
#include "pager.h"

#define SMALLEST_GRANULE (64 * 1024ul)
#define MOST_GRANULES 4096
#define MOST_READ_AHEAD (4 * MEBIBYTE)
/* Each change of protection can add a mapping, of which Linux allows a process 65,530. */
#define MOST_MAPPINGS 16384

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

enum state { ABSENT, CLEAN, DIRTY };

struct mirror {
    char *start, *window;
    size_t size, granule, count;
    /* The window is at `start`, and all granules are absent. */
    bool is_direct;
    /* It is in `touched` or in `direct`. */
    bool is_listed;
    LIST_ENTRY(mirror) link;
    /* While `work_begun` is this, absent granules hold zeros. */
    unsigned long zero_at;
    unsigned char states[];
};

static LIST_HEAD(mirrors, mirror) touched, direct;
/* Read without the lock. A fault sets the first before it looks at `pending_work`, and a launch
 * looks at it after adding to that, so at least one of them sees the other. */
static atomic_bool has_touched, has_direct;
static atomic_size_t mirror_count;
static size_t mappings;
static unsigned long changes;

static void require(bool succeeded, const char *what)
{
    if (!succeeded)
        STOP("cannot %s: %s", what, strerror(errno));
}

static void set_list(struct mirror *mirror, struct mirrors *list)
{
    if (mirror->is_listed)
        LIST_REMOVE(mirror, link);
    if ((mirror->is_listed = list))
        LIST_INSERT_HEAD(list, mirror, link);
    has_direct = !LIST_EMPTY(&direct);
    changes++;
}

/* Moves a mapping, and leaves its old addresses reserved and inaccessible. */
static bool move_mapping(char *from, char *to, size_t size)
{
    int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
    if (mremap(from, size, size, flags | MREMAP_DONTUNMAP, to) != MAP_FAILED) {
        require(map_memory(from, size, PROT_NONE), "protect managed memory");
        return true;
    }
    /* Linux moves a device's mapping only in this way, which leaves a gap for a moment. */
    if (mremap(from, size, size, flags, to) == MAP_FAILED)
        return false;
    flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
    require(mmap(from, size, PROT_NONE, flags, -1, 0) == from, "keep managed memory's addresses");
    return true;
}

static size_t offset_of(const struct mirror *mirror, size_t granule)
{
    return smaller(granule * mirror->granule, mirror->size);
}

/* The first granule after `first` that is in another state, or `end`. */
static size_t end_of_run(const struct mirror *mirror, size_t first, size_t end)
{
    size_t granule = first;
    while (granule < end && mirror->states[granule] == mirror->states[first])
        granule++;
    return granule;
}

static void set_state(struct mirror *mirror, size_t first, size_t end, enum state state)
{
    char *start = mirror->start + offset_of(mirror, first);
    size_t size = offset_of(mirror, end) - offset_of(mirror, first);
    int protection = state == DIRTY ? PROT_READ | PROT_WRITE : PROT_READ;
    require(state == ABSENT ? map_memory(start, size, PROT_NONE) != NULL
                            : mprotect(start, size, protection) == 0,
            "protect managed memory");
    memset(mirror->states + first, state, end - first);
    changes++;
}

/* HIP is called only while no other work is pending, since that may be waiting for the caller. */
static void transfer(struct mirror *mirror, size_t offset, char *host, size_t size, bool to_device,
                     bool by_hip)
{
    if (by_hip && copy_by_courier(host, mirror->start + offset, size, to_device))
        return;
    char *device = (mirror->is_direct ? mirror->start : mirror->window) + offset;
    memcpy(to_device ? device : host, to_device ? host : device, size);
    /* Writes over the link are posted, and a read follows them. */
    atomic_thread_fence(memory_order_seq_cst);
    (void)*(volatile char *)(device + size - 1);
}

static void write_back(struct mirror *mirror, size_t first, size_t end, bool by_hip)
{
    for (size_t run_end; first < end; first = run_end) {
        run_end = end_of_run(mirror, first, end);
        if (mirror->states[first] != DIRTY)
            continue;
        /* First, since another thread may be writing. */
        set_state(mirror, first, run_end, CLEAN);
        size_t offset = offset_of(mirror, first), size = offset_of(mirror, run_end) - offset;
        transfer(mirror, offset, mirror->start + offset, size, true, by_hip);
        mirror->zero_at = -1;
    }
}

static void give_up_copies(bool by_hip)
{
    for (struct mirror *mirror; (mirror = LIST_FIRST(&touched)); set_list(mirror, NULL)) {
        write_back(mirror, 0, mirror->count, by_hip);
        set_state(mirror, 0, mirror->count, ABSENT);
    }
    mappings = 0;
}

static void read_absent(struct mirror *mirror, size_t first, size_t end, char *zeros)
{
    size_t offset = offset_of(mirror, first);
    if (mirror->zero_at != work_begun)
        transfer(mirror, offset, zeros, offset_of(mirror, end) - offset, false, !pending_work);
}

/* It reads ahead by as much as the host has just before this granule. */
static void fetch(struct mirror *mirror, size_t first)
{
    size_t count = 1;
    while (count < first && mirror->states[first - count] != ABSENT &&
           count * mirror->granule < MOST_READ_AHEAD)
        count++;
    size_t end = end_of_run(mirror, first, smaller(first + count, mirror->count));
    size_t offset = offset_of(mirror, first), size = offset_of(mirror, end) - offset;
    /* It is filled elsewhere, so that no other thread sees it half done. */
    char *copy = map_memory(NULL, size, PROT_READ | PROT_WRITE);
    require(copy, "allocate a copy of managed memory");
    read_absent(mirror, first, end, copy);
    require(mprotect(copy, size, PROT_READ) == 0 &&
                mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, mirror->start + offset) !=
                    MAP_FAILED,
            "map a copy of managed memory");
    memset(mirror->states + first, CLEAN, end - first);
    set_list(mirror, &touched);
}

static void put_window_back(struct mirror *mirror)
{
    require(move_mapping(mirror->window, mirror->start, mirror->size), "map device memory");
    memset(mirror->states, ABSENT, mirror->count);
    mirror->is_direct = true;
    mirror->zero_at = -1;
}

/* Returns false if the pager does not stand in the way of any access there. */
static bool make_way(struct mirror *mirror, const char *address)
{
    size_t granule = (address - mirror->start) / mirror->granule;
    if (mirror->is_direct || mirror->states[granule] == DIRTY)
        return false;
    has_touched = true;
    if (mappings > MOST_MAPPINGS)
        give_up_copies(!pending_work);
    if (mirror->states[granule] == CLEAN) {
        mappings += granule && mirror->states[granule - 1] == DIRTY ? 0 : 2;
        set_state(mirror, granule, granule + 1, DIRTY);
    } else if (!pending_work) {
        mappings += 2;
        fetch(mirror, granule);
    } else {
        write_back(mirror, 0, mirror->count, false);
        put_window_back(mirror);
        set_list(mirror, &direct);
    }
    return true;
}

bool serve_fault(void *address)
{
    /* Another thread may have made way meanwhile. If nothing has changed since this thread's last
     * fault, the cause is the program's own. */
    static THREAD_LOCAL unsigned long changes_seen;
    if (!mirror_at(address))
        return false;
    lock_pager();
    struct mirror *mirror = mirror_at(address);
    bool is_served = (mirror && make_way(mirror, address)) || changes_seen != changes;
    changes_seen = changes;
    unlock_pager();
    return is_served;
}

void hand_over_everything(bool is_alone)
{
    if (!has_touched)
        return;
    lock_pager();
    give_up_copies(is_alone);
    has_touched = false;
    unlock_pager();
}

void hand_over(struct span span, bool is_written, bool is_alone)
{
    if (!has_touched || !mirror_at(span.start) || !span.size)
        return;
    lock_pager();
    struct mirror *mirror = mirror_at(span.start);
    if (mirror && !mirror->is_direct) {
        size_t offset = (char *)span.start - mirror->start, first = offset / mirror->granule;
        size_t last = offset + smaller(span.size, mirror->size - offset) - 1;
        write_back(mirror, first, last / mirror->granule + 1, is_alone);
        if (is_written)
            set_state(mirror, first, last / mirror->granule + 1, ABSENT);
        mappings += 2;
    }
    unlock_pager();
}

void end_direct_access(void)
{
    if (!has_direct || pending_work)
        return;
    lock_pager();
    for (struct mirror *mirror; (mirror = LIST_FIRST(&direct)); set_list(mirror, NULL))
        mirror->is_direct = !move_mapping(mirror->start, mirror->window, mirror->size);
    unlock_pager();
}

void read_mirror(struct mirror *mirror, char *zeros)
{
    has_touched = true;
    for (size_t first = 0, end; first < mirror->count; first = end) {
        end = end_of_run(mirror, first, mirror->count);
        size_t offset = offset_of(mirror, first);
        if (mirror->states[first] == ABSENT)
            read_absent(mirror, first, end, zeros + offset);
        else
            memcpy(zeros + offset, mirror->start + offset, offset_of(mirror, end) - offset);
    }
}

bool has_mirrors(void)
{
    return mirror_count > 0;
}

struct mirror *begin_mirror(char *start, size_t size)
{
    size_t granule = SMALLEST_GRANULE;
    while (size / granule > MOST_GRANULES)
        granule *= 2;
    size_t count = round_up(size, granule) / granule;
    struct mirror *mirror = calloc(1, sizeof *mirror + count);
    char *window = map_memory(NULL, size, PROT_NONE);
    if (!mirror || !window || !start_courier() || !move_mapping(start, window, size)) {
        if (window)
            munmap(window, size);
        free(mirror);
        return NULL;
    }
    unsigned long now = work_begun;
    *mirror = (struct mirror){start, window, size, granule, count};
    mirror->zero_at = pending_work ? UINT64_MAX : now;
    mirror_count++;
    catch_faults();
    return mirror;
}

/* The runtime deals the memory out again, as it is mapped. */
void end_mirror(struct mirror *mirror)
{
    if (!mirror->is_direct)
        put_window_back(mirror);
    set_list(mirror, NULL);
    munmap(mirror->window, mirror->size);
    free(mirror);
    mirror_count--;
}
