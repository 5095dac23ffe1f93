/* What the files of the pager share.
 *
 * The pager is preloaded into a HIP program, and keeps its managed memory on the device. It calls
 * only HIP and the C library, and knows nothing of the simulator:
 *
 *     cc -O2 -shared -fPIC -fvisibility=hidden *.c -o pager.so -ldl -lpthread
 */
#pragma once

/* With these, libc's headers would define or rename functions that the pager replaces. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>

#include "hip.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define PAGE 4096ul
#define MEBIBYTE (1ul << 20)

/* The function of this name in HIP or the C library. */
#define REAL(name)                             \
    ({                                         \
        static __typeof__(name) *_Atomic real; \
        if (!real)                             \
            real = find_function(#name);       \
        (__typeof__(name) *)real;              \
    })

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t round_up(size_t size, size_t step)
{
    return (size + step - 1) / step * step;
}

/* A null `address` means anywhere. It returns null on failure. */
static inline char *map_memory(void *address, size_t size, int protection)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address ? MAP_FIXED : 0);
    void *start = mmap(address, size, protection, flags, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

enum policy {
    MIRROR, /* device memory, of which the host has a copy for as long as it works on it */
    DEVICE, /* device memory, which the host reaches over the link */
    ADVISE, /* managed memory, with advice and prefetches */
    SPILL,  /* host memory, in place of device memory that the pager has taken */
};

struct allocation {
    enum policy policy;
    char *start;
    size_t size, requested_size; /* the first is in whole pages */
    LIST_ENTRY(allocation) link;
    struct mirror *mirror;
    /* Real managed memory that is never touched, and takes the program's advice and queries. */
    char *_Atomic stand_in;
    char *childs_copy; /* during a fork */
    int last_prefetch;
    bool was_prefetched; /* by the pager */
};
LIST_HEAD(allocations, allocation);

/* Bytes that a copy or a fill reaches. They lie in one allocation, if in any. */
struct span {
    const void *start;
    size_t size;
};

/* It also blocks its holder's signals, whose handlers may touch managed memory. */
struct lock {
    pthread_mutex_t mutex;
    sigset_t holders_signals;
};

/* process.c */
enum policy chosen_policy(void);
void *find_function(const char *name);
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define STOP(...) (say(__VA_ARGS__), _Exit(125))
void take_lock(struct lock *lock);
void release_lock(struct lock *lock);
void lock_pager(void); /* "the lock": of the table and all mirrors */
void unlock_pager(void);

/* table.c. Only changes need the lock. */
extern struct allocations all_allocations;
struct allocation *allocation_at(const void *address);
struct mirror *mirror_at(const void *address);
bool add_allocation(struct allocation *allocation);
void remove_allocation(struct allocation *allocation);

/* activity.c. Work is pending from just before it is submitted until it is known to be done. */
#define UNKNOWN_STREAM ((hipStream_t)-1)
extern atomic_uint pending_work;
extern atomic_ulong work_begun;
bool is_capturing(void);
bool begin_work(void); /* true if no other is pending */
void end_work(hipStream_t stream);
hipError_t await_stream(hipStream_t stream);
hipError_t after_waiting(hipError_t result);

/* mirror.c. The first three need the lock, and the others take it. */
struct mirror *begin_mirror(char *start, size_t size);
void end_mirror(struct mirror *mirror);
void read_mirror(struct mirror *mirror, char *zeros);
bool has_mirrors(void);
bool serve_fault(void *address);
void hand_over_everything(bool is_alone);
void hand_over(struct span span, bool is_written, bool is_alone);
void end_direct_access(void);

/* courier.c. All but the first need the lock. A copy is false if it failed. */
bool is_courier(void);
bool start_courier(void);
bool copy_by_courier(char *host, char *device, size_t size, bool to_device);
void reset_courier(void);

/* advice.c */
void advise(struct allocation *allocation);
void prefetch_advised(hipStream_t stream, bool is_alone);

/* signals.c */
void catch_faults(void);
