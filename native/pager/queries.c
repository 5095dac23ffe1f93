/* Makes the pager's device memory answer as managed memory does. */
#include "pager.h"

/* The allocation that holds the whole range, if it is not really managed memory. */
static struct allocation *disguised(const void *start, size_t size)
{
    struct allocation *allocation = allocation_at(start);
    if (!allocation || (allocation->policy != MIRROR && allocation->policy != DEVICE))
        return NULL;
    size_t offset = (char *)start - allocation->start;
    return size <= allocation->size - offset ? allocation : NULL;
}

/* The same place in the stand-in, which is made when it is first needed. */
static const void *in_stand_in(const void *start)
{
    struct allocation *allocation = disguised(start, 1);
    if (!allocation)
        return start;
    void *made;
    char *none = NULL;
    if (!allocation->stand_in &&
        REAL(hipMallocManaged)(&made, allocation->requested_size, hipMemAttachGlobal) ==
            hipSuccess &&
        !atomic_compare_exchange_strong(&allocation->stand_in, &none, made))
        REAL(hipFree)(made);
    size_t offset = (char *)start - allocation->start;
    return allocation->stand_in ? allocation->stand_in + offset : start;
}

EXPORT hipError_t hipPointerGetAttributes(hipPointerAttribute_t *attributes, const void *pointer)
{
    hipError_t result = REAL(hipPointerGetAttributes)(attributes, in_stand_in(pointer));
    if (result == hipSuccess && disguised(pointer, 1)) {
        attributes->devicePointer = (void *)pointer;
        if (attributes->hostPointer)
            attributes->hostPointer = (void *)pointer;
    }
    return result;
}

EXPORT hipError_t hipPointerGetAttribute(void *value, int attribute, void *pointer)
{
    bool tells_kind = attribute == HIP_POINTER_ATTRIBUTE_MEMORY_TYPE ||
                      attribute == HIP_POINTER_ATTRIBUTE_IS_MANAGED ||
                      attribute == HIP_POINTER_ATTRIBUTE_HOST_POINTER;
    void *asked = tells_kind ? (void *)in_stand_in(pointer) : pointer;
    hipError_t result = REAL(hipPointerGetAttribute)(value, attribute, asked);
    if (result == hipSuccess && attribute == HIP_POINTER_ATTRIBUTE_HOST_POINTER && asked != pointer)
        *(void **)value = pointer;
    return result;
}

EXPORT hipError_t hipDrvPointerGetAttributes(unsigned count, int *attributes, void **values,
                                             void *pointer)
{
    if (!disguised(pointer, 1) || !count || !attributes || !values)
        return REAL(hipDrvPointerGetAttributes)(count, attributes, values, pointer);
    hipError_t result = hipSuccess;
    for (unsigned index = 0; index < count; index++)
        result = hipPointerGetAttribute(values[index], attributes[index], pointer);
    return result;
}

EXPORT hipError_t hipMemGetAddressRange(void **start, size_t *size, void *pointer)
{
    hipError_t result = REAL(hipMemGetAddressRange)(start, size, pointer);
    struct allocation *allocation = disguised(pointer, 1);
    if (result == hipSuccess && size && allocation)
        *size = allocation->requested_size;
    return result;
}

EXPORT hipError_t hipMemAdvise(const void *start, size_t size, int advice, int device)
{
    return REAL(hipMemAdvise)(in_stand_in(start), size, advice, device);
}

EXPORT hipError_t hipMemAdvise_v2(const void *start, size_t size, int advice, hipMemLocation place)
{
    return REAL(hipMemAdvise_v2)(in_stand_in(start), size, advice, place);
}

EXPORT hipError_t hipStreamAttachMemAsync(hipStream_t stream, void *start, size_t size,
                                          unsigned flags)
{
    return REAL(hipStreamAttachMemAsync)(stream, (void *)in_stand_in(start), size, flags);
}

/* A prefetch of the stand-in would take device memory, so the pager keeps the last one itself. */
static hipError_t with_last_prefetch(hipError_t result, int attribute, void *value,
                                     const void *start)
{
    struct allocation *allocation = disguised(start, 1);
    if (result == hipSuccess && attribute == hipMemRangeAttributeLastPrefetchLocation && allocation)
        *(int *)value = allocation->last_prefetch;
    return result;
}

EXPORT hipError_t hipMemRangeGetAttribute(void *value, size_t room, int attribute,
                                          const void *start, size_t size)
{
    hipError_t result =
        REAL(hipMemRangeGetAttribute)(value, room, attribute, in_stand_in(start), size);
    return with_last_prefetch(result, attribute, value, start);
}

EXPORT hipError_t hipMemRangeGetAttributes(void **values, size_t *rooms, int *attributes,
                                           size_t count, const void *start, size_t size)
{
    hipError_t result =
        REAL(hipMemRangeGetAttributes)(values, rooms, attributes, count, in_stand_in(start), size);
    for (size_t index = 0; result == hipSuccess && index < count; index++)
        with_last_prefetch(result, attributes[index], values[index], start);
    return result;
}

/* The memory is on the device already, and what the host needs comes as it is touched. */
static bool note_prefetch(const void *start, size_t size, int device)
{
    struct allocation *allocation = disguised(start, size);
    if (!allocation || !size || (device != 0 && device != hipCpuDeviceId))
        return false;
    allocation->last_prefetch = device;
    return true;
}

EXPORT hipError_t hipMemPrefetchAsync(const void *start, size_t size, int device,
                                      hipStream_t stream)
{
    if (note_prefetch(start, size, device))
        return hipSuccess;
    return REAL(hipMemPrefetchAsync)(in_stand_in(start), size, device, stream);
}

EXPORT hipError_t hipMemPrefetchAsync_v2(const void *start, size_t size, hipMemLocation place,
                                         unsigned flags, hipStream_t stream)
{
    int device = place.type == hipMemLocationTypeDevice ? place.id : hipCpuDeviceId;
    if (!flags && note_prefetch(start, size, device))
        return hipSuccess;
    return REAL(hipMemPrefetchAsync_v2)(in_stand_in(start), size, place, flags, stream);
}
