/* What the files of the shim share.
 *
 * The shim is preloaded into the user's program and all its children. It does only what cannot be
 * done from outside the process; the decisions are the driver's. Allocators call mmap, so nothing
 * here calls an allocator. */
#pragma once

/* With these, libc's headers would define or rename functions that the shim replaces. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "protocol.h"
#include "tracer/tracer.h"

#define EXPORT __attribute__((visibility("default")))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* The function that the shim's function of this name hides. */
#define NEXT(name)                               \
    ({                                           \
        static __typeof__(name) *_Atomic hidden; \
        if (!hidden)                             \
            hidden = dlsym(RTLD_NEXT, #name);    \
        (__typeof__(name) *)hidden;              \
    })

static inline int fail(int error)
{
    errno = error;
    return -1;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Times are in nanoseconds. */
#define MICROSECOND 1000ul
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t nanoseconds_in(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec timespec_of(uint64_t nanoseconds)
{
    return (struct timespec){nanoseconds / SECOND, nanoseconds % SECOND};
}

/* One request and its reply. */
struct call {
    struct request request;
    struct reply reply;
    void *payload;
    size_t sent_size;     /* bytes of the payload that go to the driver */
    size_t received_size; /* the most that may come back */
    const int *sent_descriptor;
    int descriptors[3]; /* those that came back, close-on-exec; -1 for none */
};

/* connection.c. Both return -1 and set errno on failure, the driver's refusal included. */
int connect_to_driver(void);
int exchange(int connection, struct call *call);

/* session.c */
extern struct status *_Atomic status; /* null until this process has used the GPU */
int ensure_attached(void);
int call_in_session(struct call *call);
void wake_driver(void);

/* devices.c */
void remember_device(int descriptor);
bool is_same_file(int descriptor, const struct stat *known);
bool is_device(int descriptor);
void disguise_device(int descriptor, struct stat *attributes);

/* mappings.c */
int call_about_range(struct call *call, int device, uint64_t address, uint64_t size);
void await_touched_pages(void);

/* faults.c */
void claim_signal(int number); /* SIGILL or SIGSEGV */

/* m5ops.c. The first two return whether the fault was an m5op. */
bool serve_m5_instruction(greg_t *registers);
bool serve_m5_load(const char *address, greg_t *registers);
bool is_m5_path(const char *path);
int open_m5_device(void);
bool is_m5_device(int descriptor);
void *map_m5_window(size_t size);
void forget_m5_window(const void *address);

/* images.c. It replaces the entry for hsa_agent_get_info in the runtime's table. */
typedef int agent_info_function(uint64_t agent, int attribute, void *value);
void hide_images(agent_info_function **entry);

/* code_objects.c. It replaces these two entries in the runtime's table. */
struct code_readers {
    int (*from_file)(int file, void *reader);
    int (*from_memory)(const void *content, size_t size, void *reader);
};
void watch_code_objects(struct code_readers *entries);

/* tracing.c. The second gives the tracer's own caller for an address in the tracer. */
void trace_doorbell(const void *queue, uint64_t packet);
const void *behind_tracer(const void *address);

/* callers.c. CLR is the layer that HIP and OpenCL share. */
enum caller { CALLER_PROGRAM, CALLER_CLR, CALLER_ROCR };
void find_runtime(void); /* again, if libraries have been loaded since */
enum caller caller_at(const void *address);
#define CALLER() caller_at(__builtin_return_address(0))

/* clock.c */
void switch_clocks(void); /* to simulated time, if the run has it */
bool is_simulated(clockid_t clock, const void *caller);
#define SIMULATED(clock) is_simulated(clock, __builtin_return_address(0))
uint64_t real_time(clockid_t clock);
uint64_t simulated_time(clockid_t clock);
uint64_t advance_host_time(uint64_t earliest, uint64_t duration);
#define host_time() advance_host_time(0, 0)
#define device_time() __atomic_load_n(&status->device_ns, __ATOMIC_ACQUIRE)

/* alarms.c. Set one, then wait for `next_wait` of real time for as long as `waits_on` says so. */
struct alarm {
    uint64_t start, deadline; /* simulated; 0 if the wait is for no time, or for ever */
    uint64_t real_start, next_wait, overtime;
};
#define NEXT_WAIT(alarm)                                       \
    (struct timespec)                                          \
    {                                                          \
        (alarm).next_wait / SECOND, (alarm).next_wait % SECOND \
    }
bool is_valid_time(const struct timespec *time);
struct alarm alarm_after(uint64_t duration);
struct alarm alarm_at(clockid_t clock, const struct timespec *deadline);
struct timespec real_deadline(const struct alarm *alarm, clockid_t clock);
bool waits_on(struct alarm *alarm, int error);
struct timespec time_left(const struct alarm *alarm);
