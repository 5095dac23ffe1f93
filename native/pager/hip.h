/* As much of HIP's interface as the pager uses, so that it builds without ROCm. All of this is the
 * same from ROCm 5.2 to 7.2. */
#pragma once

#include <stddef.h>

typedef int hipError_t;
enum { hipSuccess = 0, hipErrorInvalidValue = 1, hipErrorOutOfMemory = 2, hipErrorNotReady = 600 };

typedef struct ihipStream_t *hipStream_t;
#define hipStreamLegacy ((hipStream_t)1)
#define hipStreamPerThread ((hipStream_t)2)

enum { hipStreamNonBlocking = 1 };
enum { hipMemAttachGlobal = 1, hipMemAttachHost = 2 };
enum { hipMemcpyDefault = 4 };
enum { hipCpuDeviceId = -1, hipInvalidDeviceId = -2 };
enum { hipDeviceAttributeIntegrated = 16 };
enum { hipMemRangeAttributeLastPrefetchLocation = 4 };
enum { hipMemLocationTypeDevice = 1 };
enum {
    hipMemAdviseSetPreferredLocation = 3,
    hipMemAdviseSetAccessedBy = 5,
    hipMemAdviseSetCoarseGrain = 100,
};
enum {
    HIP_POINTER_ATTRIBUTE_MEMORY_TYPE = 2,
    HIP_POINTER_ATTRIBUTE_HOST_POINTER = 4,
    HIP_POINTER_ATTRIBUTE_IS_MANAGED = 8,
};

typedef struct {
    unsigned x, y, z;
} dim3;

typedef struct {
    void *ptr;
    size_t pitch, xsize, ysize;
} hipPitchedPtr;

typedef struct {
    size_t width, height, depth;
} hipExtent;

typedef struct {
    int type, id;
} hipMemLocation;

typedef struct {
    int type, device;
    void *devicePointer, *hostPointer;
    int isManaged;
    unsigned allocationFlags;
} hipPointerAttribute_t;

hipError_t hipGetDeviceCount(int *count);
hipError_t hipDeviceGetAttribute(int *value, int attribute, int device);
hipError_t hipGetLastError(void);
hipError_t hipPeekAtLastError(void);
hipError_t hipMemGetInfo(size_t *available, size_t *total);
hipError_t hipMalloc(void **pointer, size_t size);
hipError_t hipMallocManaged(void **pointer, size_t size, unsigned flags);
hipError_t hipHostMalloc(void **pointer, size_t size, unsigned flags);
hipError_t hipFree(void *pointer);
hipError_t hipMemAdvise(const void *start, size_t size, int advice, int device);
hipError_t hipMemPrefetchAsync(const void *start, size_t size, int device, hipStream_t stream);
hipError_t hipMemcpyAsync(void *to, const void *from, size_t size, int kind, hipStream_t stream);
hipError_t hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags);
hipError_t hipDeviceSynchronize(void);
hipError_t hipStreamQuery(hipStream_t stream);
hipError_t hipStreamSynchronize(hipStream_t stream);
