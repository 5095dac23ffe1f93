/* Leaves a record of each traced call in a ring that the driver reads. It only looks at the
 * simulated clock, so tracing takes no simulated time. */
#include "shim.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

static const void *tracer_start, *tracer_end;

static pthread_mutex_t writing = PTHREAD_MUTEX_INITIALIZER;
static struct ring {
    struct call_ring_head head;
    struct call_record records[CALL_RING_RECORDS];
} *_Atomic ring;
static atomic_bool is_refused;

static THREAD_LOCAL struct {
    uint32_t id, depth;
    uint64_t outermost;
    const void *caller;
} thread;

static void ask_for_ring(void)
{
    int before = errno;
    pthread_mutex_lock(&writing);
    if (!ring && !is_refused) {
        struct call call = {.request.kind = KIND_CALLS};
        void *memory = MAP_FAILED;
        if (call_in_session(&call) == 0) {
            int access = PROT_READ | PROT_WRITE;
            memory = mmap(NULL, sizeof *ring, access, MAP_SHARED, call.descriptors[0], 0);
            close(call.descriptors[0]);
        }
        is_refused = memory == MAP_FAILED;
        ring = is_refused ? NULL : memory;
    }
    pthread_mutex_unlock(&writing);
    errno = before;
}

static bool is_tracing(void)
{
    if (tracer_start && !ring && !is_refused)
        ask_for_ring();
    return ring;
}

static bool make_room(void)
{
    if (ring->head.written - __atomic_load_n(&ring->head.read, __ATOMIC_ACQUIRE) < CALL_RING_RECORDS)
        return true;
    int before = errno, result = call_in_session(&(struct call){.request.kind = KIND_CALLS});
    errno = before;
    return result == 0;
}

/* Returns the record's time. */
static uint64_t write_record(struct call_record record)
{
    if (!thread.id)
        thread.id = syscall(SYS_gettid);
    record.thread = thread.id;
    record.depth = thread.depth;
    pthread_mutex_lock(&writing);
    if (make_room()) {
        uint64_t count = ring->head.written;
        record.time = larger(__atomic_load_n(&status->host_ns, __ATOMIC_RELAXED), device_time());
        record.stamp = real_time(CLOCK_MONOTONIC);
        ring->records[count % CALL_RING_RECORDS] = record;
        __atomic_store_n(&ring->head.written, count + 1, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&writing);
    return record.time;
}

EXPORT void wavetank_enter(struct traced_call *call, uint32_t function, uint64_t argument,
                           const void *caller)
{
    *call = (struct traced_call){.function = function, .outer_caller = thread.caller};
    thread.caller = behind_tracer(caller);
    if (!is_tracing())
        return;
    call->number = __atomic_add_fetch(&status->calls, 1, __ATOMIC_RELAXED);
    if (!thread.depth)
        thread.outermost = call->number;
    call->time = write_record((struct call_record){.phase = PHASE_ENTRY,
                                                   .function = function,
                                                   .call = call->number,
                                                   .subject = argument,
                                                   .value = thread.outermost});
    thread.depth++;
}

EXPORT void wavetank_leave(const struct traced_call *call, uint64_t result)
{
    thread.caller = call->outer_caller;
    if (!call->number || !thread.depth) /* The second, if this is a child that the call forked. */
        return;
    thread.depth--;
    write_record((struct call_record){.phase = PHASE_EXIT,
                                      .function = call->function,
                                      .call = call->number,
                                      .subject = call->time,
                                      .value = result});
}

void trace_doorbell(const void *queue, uint64_t packet)
{
    if (is_tracing())
        write_record((struct call_record){.phase = PHASE_DOORBELL,
                                          .call = thread.depth ? thread.outermost : 0,
                                          .subject = (uintptr_t)queue,
                                          .value = packet});
}

const void *behind_tracer(const void *address)
{
    return tracer_start <= address && address < tracer_end ? thread.caller : address;
}

EXPORT void wavetank_begin_tracing(const void *start, const void *end)
{
    tracer_end = end;
    tracer_start = start;
}

static void leave_ring(void)
{
    pthread_mutex_init(&writing, NULL);
    if (ring)
        syscall(SYS_munmap, ring, sizeof *ring);
    ring = NULL;
    thread.id = thread.depth = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, leave_ring);
}
