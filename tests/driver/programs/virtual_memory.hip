// The virtual-memory API, called in ROCr, where it is older than in HIP.

#include <fcntl.h>
#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#include "children.hpp"

#define HSA(call) EXPECT((call) == HSA_STATUS_SUCCESS)

using Handle = hsa_amd_vmem_alloc_handle_t;

static hsa_agent_t gpu() {
    CHECK(hipFree(nullptr));
    hsa_agent_t last;
    auto keep = [](hsa_agent_t agent, void* to) {
        *static_cast<hsa_agent_t*>(to) = agent;
        return HSA_STATUS_SUCCESS;
    };
    HSA(hsa_iterate_agents(keep, &last));
    return last;
}

static Handle create() {
    hsa_amd_memory_pool_t first;
    auto keep = [](hsa_amd_memory_pool_t pool, void* to) {
        *static_cast<hsa_amd_memory_pool_t*>(to) = pool;
        return HSA_STATUS_INFO_BREAK;
    };
    hsa_amd_agent_iterate_memory_pools(gpu(), keep, &first);
    Handle handle;
    HSA(hsa_amd_vmem_handle_create(first, BYTES, MEMORY_TYPE_PINNED, 0, &handle));
    return handle;
}

static char* reserve(size_t size) {
    gpu();
    void* address;
    HSA(hsa_amd_vmem_address_reserve(&address, size, 0, 0));
    return static_cast<char*>(address);
}

static char* map(char* address, Handle handle) {
    hsa_amd_memory_access_desc_t access{HSA_ACCESS_PERMISSION_RW, gpu()};
    HSA(hsa_amd_vmem_map(address, BYTES, 0, handle, 0));
    HSA(hsa_amd_vmem_set_access(address, BYTES, &access, 1));
    return address;
}

CASE(one_block_has_two_addresses) {
    Handle handle = create();
    write_pattern(map(reserve(BYTES), handle), 1);
    expect_pattern(map(reserve(BYTES), handle), 1);
}

CASE(a_range_spans_two_blocks_and_can_be_mapped_anew) {
    char* range = reserve(2 * BYTES);
    Handle blocks[] = {create(), create()};
    map(range, blocks[0]);
    map(range + BYTES, blocks[1]);
    write_pattern(range, 2);
    write_pattern(range + BYTES, 2 + COUNT);
    expect_pattern(range + BYTES / 2, 2 + COUNT / 2);
    HSA(hsa_amd_vmem_unmap(range, BYTES));
    expect_pattern(map(range, blocks[1]), 2 + COUNT);
}

CASE(a_descriptor_keeps_its_block_until_it_is_closed) {
    size_t before = free_memory();
    Handle handle = create();
    int descriptor;
    HSA(hsa_amd_vmem_export_shareable_handle(&descriptor, handle, 0));
    HSA(hsa_amd_vmem_handle_release(handle));
    EXPECT(free_memory() == before - BYTES);
    close(descriptor);
    EXPECT(free_memory() == before);
}

CASE(imports_a_block) {
    char* range = reserve(BYTES);
    Handle handle;
    HSA(hsa_amd_vmem_import_shareable_handle(received<int>(), &handle));
    expect_pattern(map(range, handle), 3);
    write_pattern(range, 4);
}

CASE(a_block_passes_to_another_process) {
    Handle handle = create();
    char* range = map(reserve(BYTES), handle);
    write_pattern(range, 3);
    int descriptor;
    HSA(hsa_amd_vmem_export_shareable_handle(&descriptor, handle, 0));
    fcntl(descriptor, F_SETFD, 0);
    run_in_child("imports_a_block", descriptor);
    expect_pattern(range, 4);
}

CASE(writes_to_a_read_only_range) {
    void* managed;
    CHECK(hipMallocManaged(&managed, BYTES));
    hsa_amd_svm_attribute_pair_t read_only{HSA_AMD_SVM_ATTRIB_READ_ONLY, true};
    HSA(hsa_amd_svm_attributes_set(managed, BYTES, &read_only, 1));
    write_pattern(managed, 5);
}

CASE(writes_to_an_unmapped_block) {
    char* range = map(reserve(BYTES), create());
    HSA(hsa_amd_vmem_unmap(range, BYTES));
    write_pattern(range, 6);
}
