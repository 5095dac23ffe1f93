/* A thread that copies between the host and the device for whoever holds the lock.
 *
 * HIP cannot be called from a signal handler, and the pager's own calls must not change what
 * hipGetLastError tells a thread of the program. */
#include "pager.h"

#include <semaphore.h>
#include <unistd.h>

#define STAGING_SIZE (4 * MEBIBYTE)

static struct {
    char *host, *device;
    size_t size;
    bool to_device, succeeded;
} errand;
static sem_t asked, answered;
static THREAD_LOCAL bool is_this_thread;

static hipStream_t stream;
/* Pinned. With pageable memory the runtime may copy through the addresses that are protected. */
static void *staging;

static bool copy(void *to, const void *from, size_t size)
{
    return REAL(hipMemcpyAsync)(to, from, size, hipMemcpyDefault, stream) == hipSuccess &&
           REAL(hipStreamSynchronize)(stream) == hipSuccess;
}

static bool run_errand(void)
{
    if (!stream && REAL(hipStreamCreateWithFlags)(&stream, hipStreamNonBlocking) != hipSuccess)
        return false;
    if (!staging && REAL(hipHostMalloc)(&staging, STAGING_SIZE, 0) != hipSuccess)
        return false;
    for (size_t done = 0; done < errand.size; done += STAGING_SIZE) {
        char *host = errand.host + done, *device = errand.device + done;
        size_t size = smaller(errand.size - done, STAGING_SIZE);
        if (errand.to_device)
            memcpy(staging, host, size);
        if (!(errand.to_device ? copy(device, staging, size) : copy(staging, device, size)))
            return false;
        if (!errand.to_device)
            memcpy(host, staging, size);
    }
    return true;
}

static void *serve(void *unused)
{
    is_this_thread = true;
    while (TEMP_FAILURE_RETRY(sem_wait(&asked)) == 0) {
        errand.succeeded = run_errand();
        sem_post(&answered);
    }
    return unused;
}

bool is_courier(void)
{
    return is_this_thread;
}

bool start_courier(void)
{
    static bool started;
    pthread_t thread;
    if (started)
        return true;
    sem_init(&asked, 0, 0);
    sem_init(&answered, 0, 0);
    /* It inherits the blocked signals of the lock's holder. */
    if (pthread_create(&thread, NULL, serve, NULL) != 0)
        return false;
    pthread_setname_np(thread, "wavetank pager");
    pthread_detach(thread);
    return started = true;
}

bool copy_by_courier(char *host, char *device, size_t size, bool to_device)
{
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    errand = (__typeof__(errand)){host, device, size, to_device};
    sem_post(&asked);
    TEMP_FAILURE_RETRY(sem_wait(&answered));
    pthread_setcancelstate(cancellation, NULL);
    return errand.succeeded;
}

/* The device has been reset, and has taken these along. */
void reset_courier(void)
{
    stream = NULL;
    staging = NULL;
}
