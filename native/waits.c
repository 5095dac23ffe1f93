/* Makes the runtime sleep where it would spin, which would take a core from the simulator, and
 * wakes the driver when there is work for it. In timing mode the driver holds such a thread for as
 * long as the simulation says.
 *
 * ROCr loads the shim a second time, as a tool, and hands it the table behind the HSA functions. */
#include "api_table.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>

#define LONGEST_SPIN (200 * MICROSECOND)
#define SHORTEST_SLEEP (50 * MICROSECOND)
#define LONGEST_SIGNAL_SLEEP (4000 * MICROSECOND)
#define LONGEST_YIELD (1000 * MICROSECOND)
#define PLAIN_YIELDS 16
/* The runtime looks at signals and queues as it goes. So many looks in a row are a loop. */
#define PLAIN_LOOKS 256

/* As much as the shim uses of hsa_kernel_dispatch_packet_t, hsa_queue_t and amd_signal_t. */
struct packet {
    uint8_t type, earlier[47];
    uint64_t reserved, completion_signal;
};
struct queue {
    uint32_t type, features;
    struct packet *ring;
    uint64_t doorbell;
    uint32_t size;
};
struct signal {
    _Atomic int64_t kind, value;
    uint64_t mailbox, event, start, end;
    struct queue *queue;
};
enum { PACKET_KERNEL_DISPATCH = 2 };
enum { SIGNAL_KIND_USER = 1, SIGNAL_KIND_DOORBELL = -1 };

static index_function *runtime_read_index;
static load_function *runtime_load;
static store_function *runtime_store;
static wait_function *runtime_wait;

/* Since the driver last held this thread. */
static THREAD_LOCAL unsigned looks;

/* The kernel's own clock, whatever the program has preloaded. */
static uint64_t nanoseconds(void)
{
    struct timespec time;
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
    return nanoseconds_in(time);
}

/* Not every change is announced, so sleeps end by themselves: late by a part of the wait so far. */
static uint64_t sleep_after(uint64_t waited, uint64_t longest)
{
    return smaller(SHORTEST_SLEEP + waited / 8, longest);
}

/* Call this before the last look at whatever the sleep is for. */
static uint32_t prepare_to_sleep(void)
{
    uint32_t progress = __atomic_load_n(&status->progress, __ATOMIC_SEQ_CST);
    __atomic_store_n(&status->waiters, 1, __ATOMIC_SEQ_CST);
    return progress;
}

static void sleep_until_progress(uint32_t seen, uint64_t duration)
{
    int before = errno;
    syscall(SYS_futex, &status->progress, FUTEX_WAIT, seen, &(struct timespec){0, duration});
    errno = before;
}

static bool is_timed(void)
{
    return status && status->timed;
}

static int64_t be_held(uint32_t kind, void *payload, size_t size)
{
    int before = errno;
    struct call call = {.request.kind = kind, .payload = payload, .sent_size = size};
    call_in_session(&call);
    looks = 0;
    errno = before;
    return call.reply.value;
}

static void count_look(void)
{
    if (is_timed() && ++looks == PLAIN_LOOKS)
        be_held(KIND_POLL, NULL, 0);
}

static int64_t counting_load(struct signal *signal)
{
    int64_t value = runtime_load(signal);
    if (value)
        count_look();
    return value;
}

static uint64_t counting_read_index(const struct queue *queue)
{
    count_look();
    return runtime_read_index(queue);
}

static int64_t timed_wait(struct signal *signal, enum condition condition, int64_t operand,
                          uint64_t timeout, enum caller caller)
{
    if (!timeout) {
        count_look();
        return signal->value;
    }
    /* The thread that serves printf waits this way all the time. That must not move the clock. */
    bool is_real = caller == CALLER_CLR && condition == NOT_EQUAL;
    struct signal_wait wait = {(uintptr_t)&signal->value, condition, operand, timeout, is_real};
    return be_held(KIND_WAIT, &wait, sizeof wait);
}

static bool holds(int64_t value, enum condition condition, int64_t operand)
{
    switch (condition) {
    case EQUAL:
        return value == operand;
    case NOT_EQUAL:
        return value != operand;
    case LESS:
        return value < operand;
    default:
        return value >= operand;
    }
}

/* A short kernel ends sooner than a thread wakes from a sleep. Where spinning is in vain, because
 * kernels are long or the driver has to share the core, it is tried ever less. */
static void spin_until(const struct signal *signal, enum condition condition, int64_t operand,
                       uint64_t timeout)
{
    static THREAD_LOCAL unsigned vain_spins, spins_to_skip;
    if (!timeout)
        return;
    if (spins_to_skip) {
        spins_to_skip--;
        return;
    }
    uint64_t end = nanoseconds() + smaller(timeout, LONGEST_SPIN);
    while (!holds(signal->value, condition, operand) && nanoseconds() < end)
        __builtin_ia32_pause();
    if (holds(signal->value, condition, operand))
        vain_spins = 0;
    else if (timeout >= LONGEST_SPIN)
        vain_spins = smaller(vain_spins + 1, MOST_VAIN_SPINS);
    spins_to_skip = (1 << vain_spins) / 4;
}

/* The runtime counts `timeout` in nanoseconds. */
static int64_t sleeping_wait(struct signal *signal, enum condition condition, int64_t operand,
                             uint64_t timeout, int wait_state)
{
    if (!status || !signal || signal->kind != SIGNAL_KIND_USER)
        return runtime_wait(signal, condition, operand, timeout, wait_state);
    int64_t value = signal->value;
    if (holds(value, condition, operand))
        return value;
    if (status->timed)
        return timed_wait(signal, condition, operand, timeout, CALLER());
    wake_driver(); /* The doorbells of the runtime's own queues do not pass through the table. */
    uint64_t start = nanoseconds();
    spin_until(signal, condition, operand, timeout);
    for (uint64_t waited; !holds(value = signal->value, condition, operand);) {
        if ((waited = nanoseconds() - start) >= timeout)
            break;
        uint32_t seen = prepare_to_sleep();
        uint64_t duration = sleep_after(waited, LONGEST_SIGNAL_SLEEP);
        if (holds(value = signal->value, condition, operand))
            break;
        sleep_until_progress(seen, smaller(duration, timeout - waited));
    }
    return value;
}

/* The device numbers kernels in the order of submission, which between two of its looks at the
 * queues only this stamp can tell it. */
static void stamp_packet(const struct queue *queue, uint64_t index)
{
    struct packet *packet = &queue->ring[index % queue->size];
    trace_doorbell(queue, index);
    if (packet->type == PACKET_KERNEL_DISPATCH)
        packet->reserved = nanoseconds();
}

static void waking_store(struct signal *signal, int64_t value)
{
    bool is_doorbell = signal && signal->kind == SIGNAL_KIND_DOORBELL;
    if (is_doorbell && signal->queue) /* a profiler's stand-in for a queue has none */
        stamp_packet(signal->queue, value);
    if (is_doorbell)
        await_touched_pages();
    runtime_store(signal, value);
    if (is_doorbell && is_timed())
        be_held(KIND_SUBMIT, NULL, 0);
    else if (is_doorbell || is_timed())
        wake_driver();
}

EXPORT bool OnLoad(struct api_table *table, uint64_t version, uint64_t failed_count,
                   const char *const *failed_tools)
{
    struct core_table *core = table->core;
    if (core->store_release != waking_store) {
        runtime_read_index = core->read_index_acquire;
        runtime_load = core->load_acquire;
        runtime_store = core->store_release;
        runtime_wait = core->wait_acquire;
    }
    core->store_relaxed = core->store_release = waking_store;
    core->wait_relaxed = core->wait_acquire = sleeping_wait;
    if (is_timed()) {
        core->read_index_relaxed = core->read_index_acquire = counting_read_index;
        core->load_relaxed = core->load_acquire = counting_load;
        switch_clocks();
    }
    hide_images(&core->agent_info);
    if (status && status->wants_code)
        watch_code_objects(&core->code_readers);
    return true;
}

/* These two stand in for the table in wavetank's own client, which has no ROCr. */
EXPORT void wavetank_ring_doorbell(void)
{
    if (is_timed())
        be_held(KIND_SUBMIT, NULL, 0);
    else
        wake_driver();
}

/* `timeout` is real time, since the client only uses it to look for faults and for Ctrl-C. */
EXPORT int64_t wavetank_wait_for_zero(struct signal *signal, uint64_t timeout)
{
    if (!is_timed())
        return sleeping_wait(signal, EQUAL, 0, timeout, 0);
    switch_clocks();
    struct signal_wait wait = {(uintptr_t)&signal->value, EQUAL, 0, timeout, true};
    return be_held(KIND_WAIT, &wait, sizeof wait);
}

/* HIP waits for a command, or for room in a queue, by yielding in a loop. */
EXPORT int sched_yield(void)
{
    static THREAD_LOCAL uint64_t first, last, count;
    if (!status || CALLER() == CALLER_PROGRAM)
        return NEXT(sched_yield)();
    uint64_t now = nanoseconds();
    if (now - last > SHORTEST_SLEEP) {
        first = now;
        count = 0;
        wake_driver();
    }
    if (++count <= PLAIN_YIELDS)
        NEXT(sched_yield)();
    else if (status->timed)
        be_held(KIND_POLL, NULL, 0);
    else
        sleep_until_progress(prepare_to_sleep(), sleep_after(now - first, LONGEST_YIELD));
    last = nanoseconds();
    return 0;
}
