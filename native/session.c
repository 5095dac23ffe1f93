/* This process's session with the driver, which begins at its first ioctl and ends at exit or
 * exec. A forked child starts with none. */
#include "shim.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>

struct status *_Atomic status;

static pthread_mutex_t attaching = PTHREAD_MUTEX_INITIALIZER;
static uint64_t session;
static int lifeline, wake_event, atomics;

/* A call has a connection to itself, since a wait for events can last. */
static struct channel {
    atomic_bool busy;
    bool connected;
    int connection;
} channels[1024];

#define SWAP(type)                                                                            \
    {                                                                                         \
        type found = swap->expected;                                                          \
        atomic_compare_exchange_strong((_Atomic type *)swap->address, &found, swap->desired); \
        return found;                                                                         \
    }

static uint64_t compare_and_swap(const struct errand *swap)
{
    if (swap->size == sizeof(uint64_t))
        SWAP(uint64_t)
    SWAP(uint32_t)
}

/* When the driver has gone, so has the GPU, and the process would wait for it for ever. */
static void *serve_driver(void *unused)
{
    struct errand errand;
    ssize_t size;
    while ((size = TEMP_FAILURE_RETRY(recv(atomics, &errand, sizeof errand, 0))) > 0) {
        if (errand.chore == CHORE_COMPARE_AND_SWAP) {
            errand.expected = compare_and_swap(&errand);
        } else if (errand.chore == CHORE_DROP_PAGES) {
            madvise((void *)errand.address, errand.size, MADV_DONTNEED);
        } else {
            fflush(stdout); /* first, since a thread that reads stdin holds up the rest */
            fflush(NULL);
        }
        send(atomics, &errand, sizeof errand, MSG_NOSIGNAL);
    }
    if (size == 0 || errno == ECONNRESET)
        kill(getpid(), SIGKILL);
    return unused;
}

static int start_serving(void)
{
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, serve_driver, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return fail(error);
    pthread_setname_np(thread, "wavetank");
    pthread_detach(thread);
    return 0;
}

static void close_session(void)
{
    close(lifeline);
    close(wake_event);
    close(atomics);
}

static int attach(void)
{
    if ((lifeline = connect_to_driver()) < 0)
        return -1;
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC);
    struct call call = {.request.kind = KIND_ATTACH, .sent_descriptor = &memory};
    int result = exchange(lifeline, &call);
    close(memory);
    session = call.reply.value;
    wake_event = call.descriptors[1];
    atomics = call.descriptors[2];
    void *page =
        mmap(NULL, sizeof *status, PROT_READ | PROT_WRITE, MAP_SHARED, call.descriptors[0], 0);
    close(call.descriptors[0]);
    if (result < 0 || page == MAP_FAILED || start_serving() < 0) {
        close_session();
        return fail(ENODEV);
    }
    status = page;
    if (status->guards_memory)
        claim_signal(SIGSEGV);
    return 0;
}

int ensure_attached(void)
{
    if (status)
        return 0;
    pthread_mutex_lock(&attaching);
    int result = status ? 0 : attach();
    pthread_mutex_unlock(&attaching);
    return result;
}

static struct channel *take_channel(void)
{
    for (size_t index = 0;; index = (index + 1) % LENGTH(channels))
        if (!atomic_exchange(&channels[index].busy, true))
            return &channels[index];
}

int call_in_session(struct call *call)
{
    if (ensure_attached() < 0)
        return -1;
    struct channel *channel = take_channel();
    if (!channel->connected) {
        channel->connection = connect_to_driver();
        channel->connected = channel->connection >= 0;
    }
    call->request.session = session;
    int result = channel->connected ? exchange(channel->connection, call) : -1;
    channel->busy = false;
    return result;
}

void wake_driver(void)
{
    /* The exchange also orders the caller's doorbell before the look at the flag. */
    if (status && __atomic_exchange_n(&status->driver_asleep, 0, __ATOMIC_SEQ_CST))
        eventfd_write(wake_event, 1);
}

/* A child that kept the lifeline would keep its dead parent's memory and queues alive. */
static void leave_session(void)
{
    pthread_mutex_init(&attaching, NULL);
    if (!atomic_exchange(&status, NULL))
        return;
    close_session();
    for (size_t index = 0; index < LENGTH(channels); index++) {
        if (channels[index].connected)
            close(channels[index].connection);
        channels[index] = (struct channel){0};
    }
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, leave_session);
}
