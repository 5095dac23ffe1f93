/* Serves hipMallocManaged by the chosen policy, and frees what it has served. */
#include "pager.h"

#include <sys/random.h>

#include "forwarding.h"

/* The pager leaves a part of the device for code, scratch and queues. */
#define SPARE_PART 16
#define PITCH_STEP 256

/* Device memory that the pager has taken, and that it has made up for with host memory. */
static atomic_size_t taken, spilled;

static atomic_bool has_given_up;

static void give_up(const char *reason)
{
    if (!atomic_exchange(&has_given_up, true))
        say("managed memory stays as it is, since %s", reason);
}

static bool is_usable(void)
{
    int count = 0, is_apu = 0;
    if (REAL(hipGetDeviceCount)(&count) != hipSuccess || count == 0)
        return false;
    REAL(hipDeviceGetAttribute)(&is_apu, hipDeviceAttributeIntegrated, 0);
    if (is_apu)
        give_up("the GPU shares the host's memory");
    else if (count > 1)
        give_up("several GPUs are visible; HIP_VISIBLE_DEVICES can choose one");
    return !has_given_up;
}

static void *take_device_memory(size_t size)
{
    size_t available = 0, total = 0;
    void *start;
    REAL(hipMemGetInfo)(&available, &total);
    if (size > available || available - size < total / SPARE_PART)
        return NULL;
    if (REAL(hipMalloc)(&start, size) != hipSuccess) {
        REAL(hipGetLastError)();
        return NULL;
    }
    /* A system call fails where an access would end the process. */
    if (REAL(getrandom)(start, 1, GRND_NONBLOCK) < 0 && errno == EFAULT) {
        give_up("the host cannot reach the GPU's memory, which needs a large BAR");
        REAL(hipFree)(start);
        return NULL;
    }
    /* Programs rely on managed memory being zero at first, which no manual promises. */
    return memset(start, 0, size);
}

static void count(const struct allocation *allocation, int sign)
{
    if (allocation->policy != ADVISE)
        *(allocation->policy == SPILL ? &spilled : &taken) += sign * allocation->size;
}

static bool adopt(struct allocation *allocation)
{
    lock_pager();
    bool is_adopted = add_allocation(allocation);
    if (is_adopted && allocation->policy == MIRROR &&
        !(allocation->mirror = begin_mirror(allocation->start, allocation->size))) {
        remove_allocation(allocation);
        is_adopted = false;
    }
    if (is_adopted)
        count(allocation, 1);
    unlock_pager();
    return is_adopted;
}

static bool allocate(void **pointer, size_t size, enum policy policy)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    size_t whole_pages = round_up(size, PAGE);
    void *start = NULL;
    if (allocation && (policy == MIRROR || policy == DEVICE))
        start = take_device_memory(whole_pages);
    else if (allocation && REAL(hipMallocManaged)(&start, size, hipMemAttachGlobal) != hipSuccess)
        start = NULL;
    if (start) {
        *allocation = (struct allocation){policy, start, whole_pages, size};
        allocation->last_prefetch = hipInvalidDeviceId;
        if (policy == ADVISE)
            advise(allocation);
        if (adopt(allocation))
            return (*pointer = start);
        REAL(hipFree)(start);
    }
    free(allocation);
    return false;
}

/* What is under a page is often a flag or a counter, for which the host's memory is best. */
EXPORT hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags)
{
    bool is_valid = pointer && size < SIZE_MAX / 2 &&
                    (flags == hipMemAttachGlobal || flags == hipMemAttachHost);
    if (is_valid && size >= PAGE && is_usable() && allocate(pointer, size, chosen_policy()))
        return hipSuccess;
    return REAL(hipMallocManaged)(pointer, size, flags);
}

/* An allocation that would have fitted but for the pager gets host memory. */
static hipError_t or_spill(hipError_t result, void **pointer, size_t size)
{
    size_t available = 0, total;
    if (result != hipErrorOutOfMemory || taken <= spilled)
        return result;
    REAL(hipMemGetInfo)(&available, &total);
    if (size > available + taken - spilled || !allocate(pointer, size, SPILL))
        return REAL(hipMalloc)(pointer, size); /* for hipGetLastError */
    REAL(hipGetLastError)();
    return hipSuccess;
}

EXPORT hipError_t hipMalloc(void **pointer, size_t size)
{
    return or_spill(REAL(hipMalloc)(pointer, size), pointer, size);
}

EXPORT hipError_t hipExtMallocWithFlags(void **pointer, size_t size, unsigned flags)
{
    return or_spill(REAL(hipExtMallocWithFlags)(pointer, size, flags), pointer, size);
}

EXPORT hipError_t hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    hipError_t result = REAL(hipMallocPitch)(pointer, pitch, width, height);
    size_t size;
    if (result != hipErrorOutOfMemory ||
        __builtin_mul_overflow(round_up(width, PITCH_STEP), height, &size))
        return result;
    *pitch = round_up(width, PITCH_STEP);
    return or_spill(result, pointer, size);
}

static void forget(struct allocation *allocation)
{
    lock_pager();
    remove_allocation(allocation);
    if (allocation->mirror)
        end_mirror(allocation->mirror);
    count(allocation, -1);
    unlock_pager();
    if (allocation->stand_in)
        REAL(hipFree)(allocation->stand_in);
    free(allocation);
}

/* Returns true if it was the pager's. Pending callbacks may still use the memory. */
static bool release(void *pointer)
{
    struct allocation *allocation = allocation_at(pointer);
    if (!allocation || allocation->start != pointer)
        return false;
    if (allocation->mirror && pending_work)
        hipDeviceSynchronize();
    forget(allocation);
    return true;
}

EXPORT hipError_t hipFree(void *pointer)
{
    release(pointer);
    return after_waiting(REAL(hipFree)(pointer));
}

#define ALSO_FREES(name, ...)                                                             \
    EXPORT hipError_t name(PARAMETERS(__VA_ARGS__))                                       \
    {                                                                                     \
        return release(p1) ? REAL(hipFree)(p1) : REAL(name)(ARGUMENTS(__VA_ARGS__));      \
    }
ALSO_FREES(hipHostFree, void *)
ALSO_FREES(hipFreeHost, void *)
ALSO_FREES(hipFreeAsync, void *, hipStream_t)

EXPORT hipError_t hipDeviceReset(void)
{
    if (!LIST_EMPTY(&all_allocations))
        hipDeviceSynchronize();
    while (!LIST_EMPTY(&all_allocations))
        forget(LIST_FIRST(&all_allocations));
    lock_pager();
    reset_courier();
    unlock_pager();
    return REAL(hipDeviceReset)();
}
