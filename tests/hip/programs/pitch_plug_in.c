// A library for a program that does not link HIP itself.

#include <hip/hip_runtime_api.h>

int pitch_for(int width) {
    void* memory;
    size_t pitch;
    return hipMallocPitch(&memory, &pitch, width, 2) == hipSuccess ? pitch : -1;
}
