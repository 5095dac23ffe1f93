/* Reports that the GPU has no image support, which the runtime assumes of its own accord.
 *
 * HIP before 6.3 then refuses pitched allocations too, although they are plain memory. So the shim
 * makes those that HIP has refused for no other reason. */
#include "shim.h"

#define PITCH_ALIGNMENT 256

enum { AGENT_INFO_MAX_IMAGE_RORW_HANDLES = 0x300A };
enum { HIP_INVALID_VALUE = 1, HIP_NOT_INITIALIZED = 3 };

/* hipPitchedPtr and hipExtent. */
struct pitched_pointer {
    void *pointer;
    size_t pitch, width, height;
};
struct dimensions {
    size_t width, height, depth;
};

int hipMalloc(void **pointer, size_t size);

#define CALL_HIP(name, ...)                                         \
    ({                                                              \
        __typeof__(name) *function = wavetank_find_function(#name); \
        function ? function(__VA_ARGS__) : HIP_NOT_INITIALIZED;     \
    })

static agent_info_function *runtime_agent_info;

/* HIP and OpenCL take a GPU to have images if a kernel may write to any. */
static int agent_info_without_images(uint64_t agent, int attribute, void *value)
{
    int error = runtime_agent_info(agent, attribute, value);
    if (!error && attribute == AGENT_INFO_MAX_IMAGE_RORW_HANDLES)
        *(uint32_t *)value = 0;
    return error;
}

void hide_images(agent_info_function **entry)
{
    if (*entry != agent_info_without_images)
        runtime_agent_info = *entry;
    *entry = agent_info_without_images;
}

static int allocate_rows(void **pointer, size_t *pitch, struct dimensions extent)
{
    size_t padded = (extent.width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT, size;
    if (padded < extent.width || __builtin_mul_overflow(padded, extent.height, &size) ||
        __builtin_mul_overflow(size, extent.depth, &size))
        return HIP_INVALID_VALUE;
    *pitch = padded;
    return CALL_HIP(hipMalloc, pointer, size);
}

/* HIP's hipMemAllocPitch calls this one. */
EXPORT int hipMallocPitch(void **pointer, size_t *pitch, size_t width, size_t height)
{
    int error = CALL_HIP(hipMallocPitch, pointer, pitch, width, height);
    if (error != HIP_INVALID_VALUE || !pointer || !pitch)
        return error;
    return allocate_rows(pointer, pitch, (struct dimensions){width, height, 1});
}

EXPORT int hipMalloc3D(struct pitched_pointer *result, struct dimensions extent)
{
    int error = CALL_HIP(hipMalloc3D, result, extent);
    if (error != HIP_INVALID_VALUE || !result)
        return error;
    result->width = extent.width;
    result->height = extent.height;
    return allocate_rows(&result->pointer, &result->pitch, extent);
}
