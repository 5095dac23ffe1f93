// y = a * x + y with the HSA runtime alone: loads a code object, writes an AQL packet into a
// queue, rings the doorbell and waits for the completion signal.
//
//     clang-19 -target amdgcn-amd-amdhsa -mcpu=gfx90a -mcode-object-version=4 -nogpulib -O2
//         examples/hsa/saxpy.cl -o saxpy.hsaco
//     gcc examples/hsa/saxpy.c -lhsa-runtime64 -o saxpy
//     wavetank run --gpu gfx90a -- ./saxpy saxpy.hsaco

#include <fcntl.h>
#include <hsa/hsa.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The count is no multiple of the work-group size: an AQL grid may end in a partial group.
enum { COUNT = 100000, GROUP_SIZE = 256 };

struct arguments {
    float* y;
    const float* x;
    float a;
};

struct kernel {
    uint64_t object;
    uint32_t kernarg_size, lds_size, scratch_size;
};

#define CHECK(call) check(call, #call)

static void check(hsa_status_t status, const char* call) {
    if (status != HSA_STATUS_SUCCESS && status != HSA_STATUS_INFO_BREAK) {
        const char* message = "unknown error";
        hsa_status_string(status, &message);
        fprintf(stderr, "%s: %s\n", call, message);
        exit(EXIT_FAILURE);
    }
}

static hsa_status_t find_gpu(hsa_agent_t agent, void* found) {
    hsa_device_type_t type;
    CHECK(hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type));
    if (type != HSA_DEVICE_TYPE_GPU) return HSA_STATUS_SUCCESS;
    *(hsa_agent_t*)found = agent;
    return HSA_STATUS_INFO_BREAK;
}

// The region for kernel arguments is host memory that the GPU sees, so it serves for data too.
static hsa_status_t find_kernarg_region(hsa_region_t region, void* found) {
    hsa_region_segment_t segment;
    CHECK(hsa_region_get_info(region, HSA_REGION_INFO_SEGMENT, &segment));
    if (segment != HSA_REGION_SEGMENT_GLOBAL) return HSA_STATUS_SUCCESS;
    uint32_t flags;
    CHECK(hsa_region_get_info(region, HSA_REGION_INFO_GLOBAL_FLAGS, &flags));
    if (!(flags & HSA_REGION_GLOBAL_FLAG_KERNARG)) return HSA_STATUS_SUCCESS;
    *(hsa_region_t*)found = region;
    return HSA_STATUS_INFO_BREAK;
}

static void* allocate(hsa_region_t region, size_t size) {
    void* memory;
    CHECK(hsa_memory_allocate(region, size, &memory));
    return memset(memory, 0, size);
}

static struct kernel load_kernel(hsa_agent_t gpu, const char* path, const char* name) {
    int file = open(path, O_RDONLY);
    if (file < 0) {
        perror(path);
        exit(EXIT_FAILURE);
    }
    hsa_code_object_reader_t reader;
    CHECK(hsa_code_object_reader_create_from_file(file, &reader));
    hsa_executable_t executable;
    CHECK(hsa_executable_create_alt(HSA_PROFILE_BASE, HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT,
                                    NULL, &executable));
    CHECK(hsa_executable_load_agent_code_object(executable, gpu, reader, NULL, NULL));
    CHECK(hsa_executable_freeze(executable, NULL));

    hsa_executable_symbol_t symbol;
    CHECK(hsa_executable_get_symbol_by_name(executable, name, &gpu, &symbol));
    struct kernel kernel;
    CHECK(hsa_executable_symbol_get_info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT,
                                         &kernel.object));
    CHECK(hsa_executable_symbol_get_info(
        symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_KERNARG_SEGMENT_SIZE, &kernel.kernarg_size));
    CHECK(hsa_executable_symbol_get_info(
        symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE, &kernel.lds_size));
    CHECK(hsa_executable_symbol_get_info(
        symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE, &kernel.scratch_size));
    return kernel;
}

static void launch_and_wait(hsa_agent_t gpu, struct kernel kernel, void* arguments) {
    hsa_queue_t* queue;
    CHECK(hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, UINT32_MAX, UINT32_MAX,
                           &queue));
    hsa_signal_t done;
    CHECK(hsa_signal_create(1, 0, NULL, &done));

    uint64_t index = hsa_queue_add_write_index_relaxed(queue, 1);
    hsa_kernel_dispatch_packet_t* packet = queue->base_address;
    packet += index % queue->size;
    *packet = (hsa_kernel_dispatch_packet_t){
        .header = HSA_PACKET_TYPE_INVALID << HSA_PACKET_HEADER_TYPE,
        .setup = 1 << HSA_KERNEL_DISPATCH_PACKET_SETUP_DIMENSIONS,
        .workgroup_size_x = GROUP_SIZE, .workgroup_size_y = 1, .workgroup_size_z = 1,
        .grid_size_x = COUNT, .grid_size_y = 1, .grid_size_z = 1,
        .private_segment_size = kernel.scratch_size,
        .group_segment_size = kernel.lds_size,
        .kernel_object = kernel.object,
        .kernarg_address = arguments,
        .completion_signal = done,
    };
    // The GPU may read the packet as soon as its type is valid, so the header is written last.
    uint16_t header = HSA_PACKET_TYPE_KERNEL_DISPATCH << HSA_PACKET_HEADER_TYPE |
                      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE |
                      HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;
    __atomic_store_n(&packet->header, header, __ATOMIC_RELEASE);
    hsa_signal_store_screlease(queue->doorbell_signal, index);

    while (hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX,
                                     HSA_WAIT_STATE_BLOCKED) != 0) {
    }
    CHECK(hsa_signal_destroy(done));
    CHECK(hsa_queue_destroy(queue));
}

int main(int argc, char** argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s CODE_OBJECT\n", argv[0]);
        return EXIT_FAILURE;
    }
    CHECK(hsa_init());
    hsa_agent_t gpu = {0};
    CHECK(hsa_iterate_agents(find_gpu, &gpu));
    char name[64];
    CHECK(hsa_agent_get_info(gpu, HSA_AGENT_INFO_NAME, name));
    printf("Running on %s\n", name);
    hsa_region_t region = {0};
    CHECK(hsa_agent_iterate_regions(gpu, find_kernarg_region, &region));
    struct kernel kernel = load_kernel(gpu, argv[1], "saxpy.kd");

    // One element more than the grid covers shows that no work-item runs beyond it.
    float* x = allocate(region, (COUNT + 1) * sizeof(float));
    float* y = allocate(region, (COUNT + 1) * sizeof(float));
    for (int i = 0; i <= COUNT; i++) {
        x[i] = i;
        y[i] = 1;
    }
    struct arguments* arguments = allocate(region, sizeof *arguments + kernel.kernarg_size);
    *arguments = (struct arguments){.y = y, .x = x, .a = 3};
    launch_and_wait(gpu, kernel, arguments);

    for (int i = 0; i <= COUNT; i++) {
        float expected = i < COUNT ? 3 * i + 1 : 1;
        if (y[i] != expected) {
            printf("FAILED: element %d is %g, not %g\n", i, y[i], expected);
            return EXIT_FAILURE;
        }
    }
    CHECK(hsa_shut_down());
    printf("PASSED: %d elements are right\n", COUNT);
    return EXIT_SUCCESS;
}
