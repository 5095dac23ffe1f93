/* Knows whether the GPU may be working, without asking HIP at a fault: a fault can come from a
 * callback, in which HIP must not be called.
 *
 * A stream is busy from a submission until the program has waited for it. To miss a wait is safe,
 * and only makes the host's accesses slower. */
#include "pager.h"

#include "forwarding.h"

struct busy_stream {
    hipStream_t stream;
    pthread_t thread;     /* tells the threads' own streams apart */
    unsigned long ticket; /* of its last submission */
    LIST_ENTRY(busy_stream) link;
};

/* It counts submissions that are under way, busy streams and captures. */
atomic_uint pending_work;
atomic_ulong work_begun;

static pthread_mutex_t streams_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, busy_stream) busy_streams;
static atomic_ulong tickets;

/* Querying any stream ends a capture with an error, so the two take turns. */
static pthread_mutex_t query_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint captures;

bool is_capturing(void)
{
    return captures > 0;
}

bool begin_work(void)
{
    bool is_alone = pending_work++ == 0;
    work_begun++;
    return is_alone;
}

static bool is_stream(const struct busy_stream *busy, hipStream_t stream)
{
    return busy->stream == stream &&
           (stream != hipStreamPerThread || pthread_equal(busy->thread, pthread_self()));
}

static struct busy_stream *find_busy(hipStream_t stream)
{
    struct busy_stream *busy;
    LIST_FOREACH(busy, &busy_streams, link)
        if (is_stream(busy, stream))
            break;
    return busy;
}

void end_work(hipStream_t stream)
{
    pthread_mutex_lock(&streams_lock);
    struct busy_stream *busy = find_busy(stream);
    if (busy) {
        pending_work--;
    } else if ((busy = malloc(sizeof *busy))) {
        *busy = (struct busy_stream){stream, pthread_self()};
        LIST_INSERT_HEAD(&busy_streams, busy, link);
    }
    if (busy)
        busy->ticket = ++tickets;
    pthread_mutex_unlock(&streams_lock);
}

/* Work up to this ticket is done in a stream, or in all if the stream is unknown. */
static void note_done(hipStream_t stream, unsigned long ticket)
{
    pthread_mutex_lock(&streams_lock);
    for (struct busy_stream *busy = LIST_FIRST(&busy_streams), *next; busy; busy = next) {
        next = LIST_NEXT(busy, link);
        if (busy->ticket <= ticket && (stream == UNKNOWN_STREAM || is_stream(busy, stream))) {
            LIST_REMOVE(busy, link);
            free(busy);
            pending_work--;
        }
    }
    pthread_mutex_unlock(&streams_lock);
}

/* Returns true if the first busy stream turns out to be done. */
static bool query_one(void)
{
    pthread_mutex_lock(&streams_lock);
    unsigned long ticket = tickets;
    struct busy_stream *busy = LIST_FIRST(&busy_streams);
    hipStream_t stream = busy && is_stream(busy, busy->stream) ? busy->stream : UNKNOWN_STREAM;
    pthread_mutex_unlock(&streams_lock);
    if (stream == UNKNOWN_STREAM)
        return false;
    hipError_t result = REAL(hipStreamQuery)(stream);
    if (result == hipSuccess)
        note_done(stream, ticket);
    else if (REAL(hipPeekAtLastError)() == result)
        REAL(hipGetLastError)();
    return result == hipSuccess;
}

/* A wait for one thing often implies others, through events or the null stream. */
hipError_t after_waiting(hipError_t result)
{
    if (result != hipSuccess || LIST_EMPTY(&all_allocations))
        return result;
    if (pending_work && pthread_mutex_trylock(&query_lock) == 0) {
        while (!is_capturing() && query_one())
            continue;
        pthread_mutex_unlock(&query_lock);
    }
    end_direct_access();
    return result;
}

#define WAIT(stream, call)                     \
    ({                                         \
        unsigned long ticket = tickets;        \
        hipError_t result = call;              \
        if (result == hipSuccess)              \
            note_done(stream, ticket);         \
        after_waiting(result);                 \
    })

hipError_t await_stream(hipStream_t stream)
{
    return WAIT(stream, REAL(hipStreamSynchronize)(stream));
}

#define WAITS_FOR_STREAM(name, null_stream, ...)                        \
    EXPORT hipError_t name(hipStream_t stream)                          \
    {                                                                   \
        return WAIT(resolved(stream, null_stream), REAL(name)(stream)); \
    }
TWINS(WAITS_FOR_STREAM, hipStreamSynchronize)
TWINS(WAITS_FOR_STREAM, hipStreamQuery)

EXPORT hipError_t hipDeviceSynchronize(void)
{
    return WAIT(UNKNOWN_STREAM, REAL(hipDeviceSynchronize)());
}

EXPORT hipError_t hipEventSynchronize(void *event)
{
    return after_waiting(REAL(hipEventSynchronize)(event));
}

EXPORT hipError_t hipEventQuery(void *event)
{
    return after_waiting(REAL(hipEventQuery)(event));
}

/* Its handle will be of no use, or another stream's. ROCm waits for its work in any case. */
EXPORT hipError_t hipStreamDestroy(hipStream_t stream)
{
    pthread_mutex_lock(&streams_lock);
    bool is_busy = stream && find_busy(stream);
    pthread_mutex_unlock(&streams_lock);
    if (is_busy && !is_capturing())
        await_stream(stream);
    /* Another thread may be querying it. */
    pthread_mutex_lock(&query_lock);
    pthread_mutex_unlock(&query_lock);
    return REAL(hipStreamDestroy)(stream);
}

static void begin_capture(void)
{
    pthread_mutex_lock(&query_lock);
    captures++;
    pthread_mutex_unlock(&query_lock);
    begin_work();
    /* A fault that came just before may still be copying. */
    lock_pager();
    unlock_pager();
}

static void end_capture(void)
{
    captures--;
    pending_work--;
}

#define BEGINS_CAPTURE(name, null_stream, ...)                  \
    EXPORT hipError_t name(PARAMETERS(__VA_ARGS__))             \
    {                                                           \
        begin_capture();                                        \
        hipError_t result = REAL(name)(ARGUMENTS(__VA_ARGS__)); \
        if (result != hipSuccess)                               \
            end_capture();                                      \
        return result;                                          \
    }
TWINS(BEGINS_CAPTURE, hipStreamBeginCapture, hipStream_t, int)
ALONE(BEGINS_CAPTURE, hipStreamBeginCaptureToGraph, hipStream_t, void *, void *, void *, size_t,
      int)

/* After a capture that failed, work is pending for good. */
#define ENDS_CAPTURE(name, ...)                            \
    EXPORT hipError_t name(hipStream_t stream, void *graph) \
    {                                                      \
        hipError_t result = REAL(name)(stream, graph);     \
        if (result == hipSuccess)                          \
            end_capture();                                 \
        return result;                                     \
    }
TWINS(ENDS_CAPTURE, hipStreamEndCapture)
