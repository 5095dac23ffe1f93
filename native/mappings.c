/* Follows the program's mappings where the driver must know of them, as the kernel's driver does
 * through its MMU notifiers.
 *
 * HIP makes managed memory by reserving anonymous memory and naming it in an SVM ioctl, and frees
 * it with munmap alone. If the driver agrees, the shim moves such memory, still untouched, onto the
 * shared file, where the GPU reaches it at full speed. */
#include "shim.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define ADDRESS_BITS 47
#define REGION_BITS 21
#define FIRST_REPEATABLE (3ul << 44)
#define REGIONS (1ul << (ADDRESS_BITS - REGION_BITS))

/* Says for each 2 MiB of addresses whether the driver may know a range there. */
static _Atomic(atomic_bool *) known_regions;
static atomic_bool has_managed_memory;

/* The last memory that the runtime reserved on this thread. */
static THREAD_LOCAL struct {
    uint64_t address, size;
} reservation;

static THREAD_LOCAL struct call snapshot;

static void *plain_mmap(void *address, size_t size, int protection, int flags, int file,
                        off_t offset)
{
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

static int plain_munmap(void *address, size_t size)
{
    return syscall(SYS_munmap, address, size);
}

/* An allocator may need these before dlsym can work, since dlsym may need the allocator. */
static __typeof__(mmap) *next_mmap = plain_mmap;
static __typeof__(munmap) *next_munmap = plain_munmap;

static int mark_known(uint64_t address, uint64_t size)
{
    if (!known_regions) {
        int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
        atomic_bool *table = plain_mmap(NULL, REGIONS, PROT_READ | PROT_WRITE, flags, -1, 0);
        atomic_bool *none = NULL;
        if (table == MAP_FAILED)
            return -1;
        if (!atomic_compare_exchange_strong(&known_regions, &none, table))
            plain_munmap(table, REGIONS);
    }
    for (uint64_t region = address >> REGION_BITS; region << REGION_BITS < address + size; region++)
        known_regions[region] = true;
    return 0;
}

/* Tells the driver that whatever it knows of this range is gone. */
static void forget(void *start, size_t size)
{
    uint64_t address = (uintptr_t)start, end = address + size;
    if (!status || !known_regions || address % getpagesize() || end >> ADDRESS_BITS)
        return;
    bool known = false;
    for (uint64_t region = address >> REGION_BITS; region << REGION_BITS < end; region++) {
        if (!known_regions[region])
            continue;
        known = true;
        if (region << REGION_BITS >= address && (region + 1) << REGION_BITS <= end)
            known_regions[region] = false;
    }
    if (known) {
        int before = errno;
        call_in_session(&(struct call){.request = {KIND_FORGET, .address = address, .size = size}});
        errno = before;
    }
}

/* A checkpoint needs managed memory to have the same addresses in each run. */
static void *repeatable_address(size_t size)
{
    static _Atomic uint64_t next = FIRST_REPEATABLE;
    return (void *)atomic_fetch_add(&next, ((size >> REGION_BITS) + 2) << REGION_BITS);
}

/* See faults.c. */
static void guard(void *start, size_t size, off_t offset)
{
    struct extent extent = {(uintptr_t)start, size, offset};
    struct call call = {.request.kind = KIND_GUARD, .payload = &extent, .sent_size = sizeof extent};
    if (call_in_session(&call) == 0 && call.reply.value)
        mprotect(start, size, PROT_NONE);
}

EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (is_m5_device(file))
        return map_m5_window(size);
    bool is_reservation = protection == (PROT_READ | PROT_WRITE) &&
                          flags == (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE) &&
                          CALLER() != CALLER_PROGRAM;
    if (is_reservation && !address && status && status->guards_memory)
        address = repeatable_address(size);
    void *start = next_mmap(address, size, protection, flags, file, offset);
    if (start == MAP_FAILED)
        return start;
    /* What lay here before may have gone unseen: free does not call munmap by its name. */
    forget(start, size);
    /* As on hardware, a core dump leaves the GPU's memory out. It would fill every hole. */
    if (flags & MAP_SHARED && is_device(file)) {
        madvise(start, size, MADV_DONTDUMP);
        if (protection != PROT_NONE && status && status->guards_memory)
            guard(start, size, offset);
    }
    if (is_reservation) {
        reservation.address = (uintptr_t)start;
        reservation.size = size;
    }
    return start;
}

EXPORT __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORT int munmap(void *address, size_t size)
{
    forget_m5_window(address);
    forget(address, size);
    return next_munmap(address, size);
}

int call_about_range(struct call *call, int device, uint64_t address, uint64_t size)
{
    call->request.address = reservation.address;
    call->request.size = reservation.size;
    reservation.size = 0;
    if (call_in_session(call) < 0 || mark_known(address, size) < 0)
        return -1;
    if (!call->reply.value)
        return 0;
    has_managed_memory = true;
    void *start = plain_mmap((void *)address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                             device, call->reply.value);
    return start == MAP_FAILED ? -1 : madvise(start, size, MADV_DONTDUMP);
}

/* Managed memory that the program touches comes back from the GPU. The driver finds that out from
 * the page table, and the time that it took passes before the program can tell. */
__attribute__((destructor)) void await_touched_pages(void)
{
    static atomic_long faults_seen;
    if (!status || !status->watches_pages || !has_managed_memory)
        return;
    int before = errno;
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    struct call call = {.request.kind = KIND_PAGES};
    long faults = usage.ru_minflt + usage.ru_majflt;
    if (atomic_exchange(&faults_seen, faults) != faults && call_in_session(&call) == 0)
        advance_host_time(call.reply.value, 0);
    errno = before;
}

/* Managed memory is private to the program, so a forked child gets a copy. */
static void take_snapshot(void)
{
    snapshot = (struct call){.request.kind = KIND_SNAPSHOT, .descriptors = {-1}};
    if (status && has_managed_memory)
        call_in_session(&snapshot);
}

static void drop_snapshot(void)
{
    if (snapshot.descriptors[0] >= 0)
        close(snapshot.descriptors[0]);
}

static void map_snapshot(void)
{
    int file = snapshot.descriptors[0];
    struct extent extent;
    for (uint64_t index = 0; index < snapshot.reply.value; index++)
        if (pread(file, &extent, sizeof extent, index * sizeof extent) == sizeof extent)
            plain_mmap((void *)extent.address, extent.size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, extent.offset);
    has_managed_memory = false;
    drop_snapshot();
}

__attribute__((constructor)) static void start_following(void)
{
    next_mmap = NEXT(mmap);
    next_munmap = NEXT(munmap);
    pthread_atfork(take_snapshot, drop_snapshot, map_snapshot);
}
