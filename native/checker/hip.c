/* Says what the program asks HIP for, to the byte, and where. */
#include "checker.h"

enum { HIP_SUCCESS = 0, CAPTURE_NONE = 0 };

/* hipPitchedPtr and hipExtent. */
struct pitched_pointer {
    void *pointer;
    size_t pitch, width, height;
};
struct dimensions {
    size_t width, height, depth;
};

int hipStreamIsCapturing(void *stream, int *status);
int hipHostGetDevicePointer(void **device, void *host, unsigned flags);
int hipStreamSynchronize(void *stream);

static void allocated(const void *pointer, size_t size, uint32_t stock, const char *function)
{
    if (pointer && size)
        note_call(NOTE_ALLOCATED, pointer, size, (struct note_details){.stock = stock}, function);
}

static int freed(int error, const void *pointer, const char *function)
{
    if (pointer)
        note_call(error ? NOTE_FREE_REFUSED : NOTE_FREED, pointer, 0, (struct note_details){0}, function);
    return error;
}

/* The GPU may see registered memory at another address. */
static void *on_device(void *pointer)
{
    void *seen;
    return REAL(hipHostGetDevicePointer)(&seen, pointer, 0) ? NULL : seen;
}

/* A graph allocates and frees when it runs, and not when it is captured. */
static bool is_capturing(void *stream)
{
    int status;
    return REAL(hipStreamIsCapturing)(stream, &status) || status != CAPTURE_NONE;
}

#define ALLOCATES(name, parameters, arguments, pointer, size, stock, condition) \
    EXPORT int name parameters                                                  \
    {                                                                           \
        int error = REAL(name) arguments;                                       \
        if (!error && (condition))                                              \
            allocated(pointer, size, stock, #name);                             \
        return error;                                                           \
    }
#define PLAIN(name, stock) ALLOCATES(name, (void **p, size_t n), (p, n), *p, n, stock, true)
#define WITH_FLAGS(name, stock) \
    ALLOCATES(name, (void **p, size_t n, unsigned flags), (p, n, flags), *p, n, stock, true)

PLAIN(hipMalloc, STOCK_DEVICE)
PLAIN(hipMallocHost, STOCK_HOST)
PLAIN(hipMemAllocHost, STOCK_HOST)
WITH_FLAGS(hipHostMalloc, STOCK_HOST)
WITH_FLAGS(hipHostAlloc, STOCK_HOST)
WITH_FLAGS(hipExtMallocWithFlags, flags == 2 /* hipMallocSignalMemory */ ? STOCK_HOST : STOCK_DEVICE)
ALLOCATES(hipHostRegister, (void *p, size_t n, unsigned flags), (p, n, flags), on_device(p), n,
          STOCK_REGISTERED, true)
ALLOCATES(hipMallocAsync, (void **p, size_t n, void *stream), (p, n, stream), *p, n, STOCK_DEVICE,
          !is_capturing(stream))
ALLOCATES(hipMallocFromPoolAsync, (void **p, size_t n, void *pool, void *stream),
          (p, n, pool, stream), *p, n, STOCK_DEVICE, !is_capturing(stream))
ALLOCATES(hipMallocPitch, (void **p, size_t *pitch, size_t width, size_t height),
          (p, pitch, width, height), *p, *pitch *height, STOCK_DEVICE, true)
ALLOCATES(hipMalloc3D, (struct pitched_pointer * p, struct dimensions extent), (p, extent), p->pointer,
          p->pitch *extent.height *extent.depth, STOCK_DEVICE, true)

/* HIP maps this memory itself, so it is padded here. */
EXPORT int hipMallocManaged(void **pointer, size_t size, unsigned flags)
{
    size_t room = size && size + padding_for(0) > size ? size + padding_for(0) : size;
    int error = REAL(hipMallocManaged)(pointer, room, flags);
    struct note_details details = {.room = room, .stock = STOCK_MANAGED};
    if (!error && size)
        note_call(NOTE_ALLOCATED, *pointer, size, details, __func__);
    return error;
}

#define FREES(name)                                        \
    EXPORT int name(void *pointer)                         \
    {                                                      \
        return freed(REAL(name)(pointer), pointer, #name); \
    }

FREES(hipFree)
FREES(hipHostFree)
FREES(hipFreeHost)

EXPORT int hipHostUnregister(void *pointer)
{
    void *seen = on_device(pointer);
    int error = REAL(hipHostUnregister)(pointer);
    return error ? error : freed(error, seen, __func__);
}

/* The memory is the stream's until that gets here, and the device is not told when it does. */
EXPORT int hipFreeAsync(void *pointer, void *stream)
{
    if (!pointer || is_capturing(stream))
        return REAL(hipFreeAsync)(pointer, stream);
    REAL(hipStreamSynchronize)(stream);
    note_call(NOTE_FREED, pointer, 0, (struct note_details){0}, __func__);
    return REAL(hipFreeAsync)(pointer, stream);
}

#define COPIES(name, parameters, arguments, from)                                              \
    EXPORT int name parameters                                                                 \
    {                                                                                          \
        if (size)                                                                              \
            note_call(NOTE_COPYING, to, size, (struct note_details){.source = (uintptr_t)from}, #name); \
        return REAL(name) arguments;                                                           \
    }

COPIES(hipMemcpy, (void *to, void *from, size_t size, int kind), (to, from, size, kind), from)
COPIES(hipMemcpyAsync, (void *to, void *from, size_t size, int kind, void *stream),
       (to, from, size, kind, stream), from)
COPIES(hipMemcpyDtoH, (void *to, void *from, size_t size), (to, from, size), from)
COPIES(hipMemset, (void *to, int value, size_t size), (to, value, size), NULL)
