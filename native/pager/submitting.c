/* Hands memory over to the device before each call that gives it work.
 *
 * A kernel can follow any pointer, so a launch needs everything. A copy needs its own bytes. */
#include "pager.h"

#include "forwarding.h"

typedef void *address;
typedef unsigned int word;

/* A span for calls whose arguments do not plainly say what they reach. */
static const struct span ALL = {&ALL};
static const struct span NONE;
#define SPAN(start, size) ((struct span){start, size})
/* The same for a copy of rows, and all that lies between them. */
#define ROWS(start, pitch, height) SPAN(start, (pitch) * (height))

static void before_launch(hipStream_t stream)
{
    bool is_alone = begin_work();
    if (chosen_policy() == ADVISE)
        prefetch_advised(stream == UNKNOWN_STREAM ? NULL : stream, is_alone);
    hand_over_everything(is_alone);
}

static bool is_on_device(struct span span)
{
    struct allocation *allocation =
        span.start == ALL.start ? LIST_FIRST(&all_allocations) : allocation_at(span.start);
    return allocation && chosen_policy() != ADVISE;
}

/* Returns false if the copy is none of the pager's business. */
static bool before_copy(struct span written, struct span read)
{
    if (!is_on_device(written) && !is_on_device(read))
        return false;
    bool is_alone = begin_work();
    if (written.start == ALL.start || read.start == ALL.start)
        hand_over_everything(is_alone);
    hand_over(read, false, is_alone);
    hand_over(written, true, is_alone);
    return true;
}

/* HIP returns early from a blocking copy or fill of device memory, but not of managed memory. */
static hipError_t after_blocking_copy(hipError_t result, hipStream_t stream, bool is_ours)
{
    if (!is_ours)
        return after_waiting(result);
    end_work(stream);
    return result == hipSuccess && !is_capturing() ? await_stream(stream) : result;
}

#define LAUNCH(name, null_stream, stream, ...)                  \
    EXPORT hipError_t name(PARAMETERS(__VA_ARGS__))             \
    {                                                           \
        before_launch(resolved(stream, null_stream));           \
        hipError_t result = REAL(name)(ARGUMENTS(__VA_ARGS__)); \
        end_work(resolved(stream, null_stream));                \
        return result;                                          \
    }

#define QUEUED(name, null_stream, stream, written, read, ...)   \
    EXPORT hipError_t name(PARAMETERS(__VA_ARGS__))             \
    {                                                           \
        bool is_ours = before_copy(written, read);              \
        hipError_t result = REAL(name)(ARGUMENTS(__VA_ARGS__)); \
        if (is_ours)                                            \
            end_work(resolved(stream, null_stream));            \
        return result;                                          \
    }

#define BLOCKING(name, null_stream, stream, written, read, ...)                     \
    EXPORT hipError_t name(PARAMETERS(__VA_ARGS__))                                 \
    {                                                                               \
        bool is_ours = before_copy(written, read);                                  \
        hipError_t result = REAL(name)(ARGUMENTS(__VA_ARGS__));                     \
        return after_blocking_copy(result, resolved(stream, null_stream), is_ours); \
    }

/* A blocking function, and the one that has Async added to its name and takes a stream. */
#define COPY(NAMES, name, stream, written, read, ...)       \
    NAMES(BLOCKING, name, NULL, written, read, __VA_ARGS__) \
    NAMES(QUEUED, name##Async, stream, written, read, __VA_ARGS__, hipStream_t)

#define GRID word, word, word, word, word, word
#define MODULE_LAUNCH address, GRID, size_t, hipStream_t, address, address

TWINS(LAUNCH, hipLaunchKernel, p6, address, dim3, dim3, address, size_t, hipStream_t)
TWINS(LAUNCH, hipLaunchCooperativeKernel, p6, address, dim3, dim3, address, word, hipStream_t)
TWINS(LAUNCH, hipGraphLaunch, p2, address, hipStream_t)
TWINS(LAUNCH, hipLaunchHostFunc, p1, hipStream_t, address, address)
TWINS(LAUNCH, hipStreamAddCallback, p1, hipStream_t, address, address, word)
ALONE(LAUNCH, hipExtLaunchKernel, p6, address, dim3, dim3, address, size_t, hipStream_t, address,
      address, int)
ALONE(LAUNCH, hipModuleLaunchKernel, p9, MODULE_LAUNCH)
ALONE(LAUNCH, hipModuleLaunchCooperativeKernel, p9, address, GRID, word, hipStream_t, address)
ALONE(LAUNCH, hipHccModuleLaunchKernel, p9, MODULE_LAUNCH, address, address)
ALONE(LAUNCH, hipExtModuleLaunchKernel, p9, MODULE_LAUNCH, address, address, word)
ALONE(LAUNCH, hipLaunchByPtr, UNKNOWN_STREAM, address)
ALONE(LAUNCH, hipLaunchKernelExC, UNKNOWN_STREAM, address, address, address)
ALONE(LAUNCH, hipDrvLaunchKernelEx, UNKNOWN_STREAM, address, address, address, address)
ALONE(LAUNCH, hipLaunchCooperativeKernelMultiDevice, UNKNOWN_STREAM, address, int, word)
ALONE(LAUNCH, hipExtLaunchMultiKernelMultiDevice, UNKNOWN_STREAM, address, int, word)
ALONE(LAUNCH, hipModuleLaunchCooperativeKernelMultiDevice, UNKNOWN_STREAM, address, word, word)
/* These have C++ names in ROCm 5. */
ALONE(
    LAUNCH,
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_,
    p9, MODULE_LAUNCH, address, address)
ALONE(
    LAUNCH,
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j,
    p9, MODULE_LAUNCH, address, address, word)
ALONE(LAUNCH, _ZN8hip_impl22hipLaunchKernelGGLImplEmRK4dim3S2_jP12ihipStream_tPPv, p5, address,
      address, address, word, hipStream_t, address)

COPY(TWINS, hipMemcpy, p5, SPAN(p1, p3), SPAN(p2, p3), address, const void *, size_t, int)
COPY(ALONE, hipMemcpyHtoD, p4, SPAN(p1, p3), SPAN(p2, p3), address, address, size_t)
COPY(ALONE, hipMemcpyDtoH, p4, SPAN(p1, p3), SPAN(p2, p3), address, address, size_t)
COPY(ALONE, hipMemcpyDtoD, p4, SPAN(p1, p3), SPAN(p2, p3), address, address, size_t)
COPY(ALONE, hipMemcpyPeer, p6, SPAN(p1, p5), SPAN(p3, p5), address, int, address, int, size_t)
COPY(TWINS, hipMemcpyToSymbol, p6, NONE, SPAN(p2, p3), address, address, size_t, size_t, int)
COPY(TWINS, hipMemcpyFromSymbol, p6, SPAN(p1, p3), NONE, address, address, size_t, size_t, int)
COPY(TWINS, hipMemcpy2D, p8, ROWS(p1, p2, p6), ROWS(p3, p4, p6), address, size_t, address, size_t,
     size_t, size_t, int)
COPY(TWINS, hipMemcpy3D, p2, ALL, ALL, address)
COPY(ALONE, hipMemcpy3DPeer, p2, ALL, ALL, address)
COPY(ALONE, hipDrvMemcpy3D, p2, ALL, ALL, address)
COPY(ALONE, hipMemcpyParam2D, p2, ALL, ALL, address)
ALONE(BLOCKING, hipMemcpyWithStream, p5, SPAN(p1, p3), SPAN(p2, p3), address, address, size_t, int,
      hipStream_t)
ALONE(BLOCKING, hipDrvMemcpy2DUnaligned, NULL, ALL, ALL, address)
ALONE(QUEUED, hipMemcpyBatchAsync, p9, ALL, ALL, address, address, address, size_t, address,
      address, size_t, address, hipStream_t)
ALONE(QUEUED, hipMemcpy3DBatchAsync, p5, ALL, ALL, size_t, address, address, uint64_t, hipStream_t)

COPY(TWINS, hipMemcpy2DToArray, p9, NONE, ROWS(p4, p5, p7), address, size_t, size_t, address,
     size_t, size_t, size_t, int)
COPY(TWINS, hipMemcpy2DFromArray, p9, ROWS(p1, p2, p7), NONE, address, size_t, address, size_t,
     size_t, size_t, size_t, int)
COPY(ALONE, hipMemcpyHtoA, p5, NONE, SPAN(p3, p4), address, size_t, address, size_t)
COPY(ALONE, hipMemcpyAtoH, p5, SPAN(p1, p4), NONE, address, address, size_t, size_t)
ALONE(BLOCKING, hipMemcpyDtoA, NULL, NONE, SPAN(p3, p4), address, size_t, address, size_t)
ALONE(BLOCKING, hipMemcpyAtoD, NULL, SPAN(p1, p4), NONE, address, address, size_t, size_t)
ALONE(BLOCKING, hipMemcpyToArray, NULL, NONE, SPAN(p4, p5), address, size_t, size_t, address,
      size_t, int)
TWINS(BLOCKING, hipMemcpyFromArray, NULL, SPAN(p1, p5), NONE, address, address, size_t, size_t,
      size_t, int)

COPY(TWINS, hipMemset, p4, SPAN(p1, p3), NONE, address, int, size_t)
COPY(ALONE, hipMemsetD8, p4, SPAN(p1, p3), NONE, address, uint8_t, size_t)
COPY(ALONE, hipMemsetD16, p4, SPAN(p1, 2 * p3), NONE, address, uint16_t, size_t)
COPY(ALONE, hipMemsetD32, p4, SPAN(p1, 4 * p3), NONE, address, word, size_t)
COPY(TWINS, hipMemset2D, p6, ROWS(p1, p2, p5), NONE, address, size_t, int, size_t, size_t)
COPY(ALONE, hipMemsetD2D8, p6, ROWS(p1, p2, p5), NONE, address, size_t, uint8_t, size_t, size_t)
COPY(ALONE, hipMemsetD2D16, p6, ROWS(p1, p2, p5), NONE, address, size_t, uint16_t, size_t, size_t)
COPY(ALONE, hipMemsetD2D32, p6, ROWS(p1, p2, p5), NONE, address, size_t, word, size_t, size_t)
COPY(TWINS, hipMemset3D, p4, SPAN(p1.ptr, SIZE_MAX), NONE, hipPitchedPtr, int, hipExtent)

ALONE(QUEUED, hipStreamWriteValue32, p1, SPAN(p2, 4), NONE, hipStream_t, address, word, word)
ALONE(QUEUED, hipStreamWriteValue64, p1, SPAN(p2, 8), NONE, hipStream_t, address, uint64_t, word)
/* A stream that waits for the host must not be found idle. */
ALONE(LAUNCH, hipStreamWaitValue32, p1, hipStream_t, address, word, word, word)
ALONE(LAUNCH, hipStreamWaitValue64, p1, hipStream_t, address, uint64_t, word, uint64_t)
ALONE(LAUNCH, hipStreamBatchMemOp, p1, hipStream_t, word, address, word)
