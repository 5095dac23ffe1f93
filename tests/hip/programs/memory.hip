// Copies, memset, and pinned, registered and managed memory.

#include <sys/mman.h>

#include <cstring>
#include <numeric>

#include "cases.hpp"

constexpr int COUNT = 10000;

__device__ int device_table[64];
__constant__ int constant_table[64];
__device__ int initialised[3] = {7, 8, 9};
__managed__ int managed_variable = 5;

// Has the GPU change host-visible memory twice, with the host writing before each time.
void expect_shared(int* host, int* device, int count = COUNT) {
    for (int start : {1, 500}) {
        std::iota(host, host + count, start);
        for_each(count, [=] __device__(int i) { device[i] *= 3; });
        CHECK(hipDeviceSynchronize());
        expect_each(host, count, [=](int i) { return 3 * (i + start); });
    }
}

template <typename T>
T* device_pointer(T* host) {
    void* device;
    CHECK(hipHostGetDevicePointer(&device, host, 0));
    return static_cast<T*>(device);
}

// The runtime takes other routes as the size grows: staging buffers, then pinning in place.
CASE(synchronous_copies_of_every_size) {
    for (size_t size : {1, 3, 4096, 65537, (1 << 20) + 5, 40 << 20}) {
        auto bytes = random_bits<uint8_t>(size);
        EXPECT(DeviceArray<uint8_t>(bytes).read() == bytes);
    }
}

CASE(unaligned_copies_leave_their_neighbours) {
    auto bytes = random_bits<uint8_t>(COUNT);
    DeviceArray<uint8_t> first(COUNT), second(COUNT);
    CHECK(hipMemcpy(first.data + 3, bytes.data() + 1, 5001, hipMemcpyHostToDevice));
    CHECK(hipMemcpy(second.data + 10, first.data + 3, 5001, hipMemcpyDeviceToDevice));
    expect_each(second.read(), [&](int i) { return i >= 10 && i < 5011 ? bytes[i - 9] : 0; });
}

CASE(copies_infer_their_direction) {
    auto values = random_bits<int>(COUNT);
    std::vector<int> back(COUNT);
    DeviceArray<int> first(COUNT), second(COUNT);
    CHECK(hipMemcpy(first.data, values.data(), first.bytes, hipMemcpyDefault));
    CHECK(hipMemcpy(second.data, first.data, first.bytes, hipMemcpyDefault));
    CHECK(hipMemcpy(back.data(), second.data, first.bytes, hipMemcpyDefault));
    expect_equal(back, values);
}

CASE(asynchronous_copies_keep_their_order_with_kernels) {
    hipStream_t stream;
    int* pinned;
    DeviceArray<int> array(COUNT);
    CHECK(hipStreamCreate(&stream));
    CHECK(hipHostMalloc(&pinned, array.bytes));
    std::iota(pinned, pinned + COUNT, 0);
    for (int round = 0; round < 20; round++) {
        CHECK(hipMemcpyAsync(array.data, pinned, array.bytes, hipMemcpyHostToDevice, stream));
        for_each(COUNT, [data = array.data] __device__(int i) { data[i] += 2; }, stream);
        CHECK(hipMemcpyAsync(pinned, array.data, array.bytes, hipMemcpyDeviceToHost, stream));
    }
    CHECK(hipStreamSynchronize(stream));
    expect_each(pinned, COUNT, [](int i) { return i + 40; });
    CHECK(hipHostFree(pinned));
    CHECK(hipStreamDestroy(stream));
}

// Takes a rectangle from the host through two pitched allocations and back into its place.
void copy_rectangle(uint8_t* source, uint8_t* destination, size_t width, size_t host_pitch) {
    const size_t height = 37, size = host_pitch * height;
    std::memcpy(source, random_bits<uint8_t>(size).data(), size);
    std::memset(destination, 0, size);
    void *first, *second;
    size_t first_pitch, second_pitch;
    CHECK(hipMallocPitch(&first, &first_pitch, width, height));
    CHECK(hipMallocPitch(&second, &second_pitch, width + 600, height));
    CHECK(hipMemcpy2D(first, first_pitch, source, host_pitch, width, height, hipMemcpyDefault));
    CHECK(hipMemcpy2DAsync(second, second_pitch, first, first_pitch, width, height,
                           hipMemcpyDeviceToDevice));
    CHECK(hipMemcpy2D(destination, host_pitch, second, second_pitch, width, height,
                      hipMemcpyDeviceToHost));
    expect_each(destination, size, [=](int i) { return i % host_pitch < width ? source[i] : 0; });
    CHECK(hipFree(first));
    CHECK(hipFree(second));
}

CASE(copies_2d_of_pageable_memory) {
    std::vector<uint8_t> source(COUNT), destination(COUNT);
    copy_rectangle(source.data(), destination.data(), 200, 256);
    copy_rectangle(source.data(), destination.data(), 101, 133);
}

CASE(copies_2d_of_pinned_memory) {
    uint8_t* pinned;
    CHECK(hipHostMalloc(&pinned, 2 * COUNT));
    copy_rectangle(pinned, pinned + COUNT, 200, 256);
    copy_rectangle(pinned, pinned + COUNT, 101, 133);
    CHECK(hipHostFree(pinned));
}

CASE(pitched_allocations_hold_all_their_rows) {
    hipPitchedPtr volume;
    hipDeviceptr_t plane;
    size_t pitch, size;
    CHECK(hipMalloc3D(&volume, make_hipExtent(300, 5, 3)));
    CHECK(hipMemPtrGetInfo(volume.ptr, &size));
    EXPECT(volume.pitch >= 300 && volume.xsize == 300 && volume.ysize == 5);
    EXPECT(size >= volume.pitch * 5 * 3);
    CHECK(hipMemAllocPitch(&plane, &pitch, 300, 5, 4));
    CHECK(hipMemPtrGetInfo(plane, &size));
    EXPECT(pitch >= 300 && size >= pitch * 5);
    CHECK(hipGetLastError());
    CHECK(hipFree(volume.ptr));
    CHECK(hipFree(plane));
}

CASE(impossible_pitched_allocations_fail) {
    void* plane;
    size_t pitch;
    EXPECT_STATUS(hipMallocPitch(&plane, &pitch, 1 << 20, 1 << 20), hipErrorOutOfMemory);
    EXPECT_STATUS(hipMallocPitch(&plane, &pitch, SIZE_MAX, 1), hipErrorInvalidValue);
    EXPECT_STATUS(hipMallocPitch(nullptr, &pitch, 8, 8), hipErrorInvalidValue);
    EXPECT_STATUS(hipGetLastError(), hipErrorInvalidValue);
}

CASE(copies_3d) {
    auto bytes = random_bits<uint8_t>(32 * 8 * 4);
    DeviceArray<uint8_t> array(64 * 16 * 8);
    hipMemcpy3DParms copy = {};
    copy.srcPtr = make_hipPitchedPtr(bytes.data(), 32, 32, 8);
    copy.dstPtr = make_hipPitchedPtr(array.data, 64, 64, 16);
    copy.dstPos = make_hipPos(4, 2, 1);
    copy.extent = make_hipExtent(32, 8, 4);
    copy.kind = hipMemcpyHostToDevice;
    CHECK(hipMemcpy3D(&copy));
    expect_each(array.read(), [&](unsigned i) {
        unsigned x = i % 64 - 4, y = i / 64 % 16 - 2, z = i / 1024 - 1;
        return x < 32 && y < 8 && z < 4 ? bytes[(z * 8 + y) * 32 + x] : 0;
    });
}

CASE(symbol_copies) {
    auto values = random_bits<int>(64);
    CHECK(hipMemcpyToSymbol(constant_table, values.data(), sizeof constant_table));
    CHECK(hipMemcpyToSymbolAsync(device_table, values.data(), 32 * sizeof(int), 32 * sizeof(int),
                                 hipMemcpyHostToDevice));
    for_each(64, [] __device__(int i) { device_table[i] ^= constant_table[63 - i]; });
    std::vector<int> back(64);
    CHECK(hipMemcpyFromSymbol(back.data(), device_table, sizeof device_table));
    expect_each(back, [&](int i) { return (i < 32 ? 0 : values[i - 32]) ^ values[63 - i]; });
}

CASE(symbols_have_an_address_a_size_and_their_initial_values) {
    void* address;
    size_t size;
    CHECK(hipGetSymbolAddress(&address, HIP_SYMBOL(initialised)));
    CHECK(hipGetSymbolSize(&size, HIP_SYMBOL(initialised)));
    std::vector<int> values(size / sizeof(int));
    CHECK(hipMemcpy(values.data(), address, size, hipMemcpyDeviceToHost));
    expect_equal(values, {7, 8, 9});
}

CASE(memset_of_bytes_with_one_pattern_after_another) {
    DeviceArray<uint8_t> array(COUNT);
    for (int pattern : {0xa5, 0x00, 0x3c}) {
        CHECK(hipMemset(array.data + 3, pattern, 7001));
        expect_each(array.read(), [=](int i) { return i >= 3 && i < 7004 ? pattern : 0; });
    }
}

CASE(memset_of_words) {
    DeviceArray<uint32_t> array(COUNT);
    CHECK(hipMemsetD32Async(array.data, 0x12345678, COUNT));
    CHECK(hipMemsetD16(array.data, 0xabcd, 200));
    expect_each(array.read(), [](int i) { return i < 100 ? 0xabcdabcd : 0x12345678; });
}

CASE(memset_2d) {
    DeviceArray<uint8_t> array(256 * 10);
    CHECK(hipMemset2D(array.data, 256, 9, 101, 7));
    expect_each(array.read(), [](int i) { return i % 256 < 101 && i / 256 < 7 ? 9 : 0; });
}

CASE(pinned_memory_of_every_kind) {
    for (unsigned flags : {unsigned(hipHostMallocDefault), unsigned(hipHostMallocCoherent),
                           unsigned(hipHostMallocNonCoherent)}) {
        int* pinned;
        CHECK(hipHostMalloc(&pinned, COUNT * sizeof(int), flags));
        expect_shared(pinned, device_pointer(pinned));
        CHECK(hipHostFree(pinned));
    }
}

// A kernel's two additions of 10 to a pinned 5: what is left there, and what the second returned.
std::vector<float> add_to_pinned(unsigned flags) {
    float* pinned;
    CHECK(hipHostMalloc(&pinned, 2 * sizeof(float), flags));
    pinned[0] = 5;
    for_each(1, [=] __device__(int) {
#pragma nounroll
        for (int turn = 0; turn < 2; turn++) {
#ifdef __gfx90a__
            pinned[1] = unsafeAtomicAdd(pinned, 10.0f);
#else
            pinned[1] = atomicAdd(pinned, 10.0f);
#endif
        }
    });
    CHECK(hipDeviceSynchronize());
    std::vector<float> results(pinned, pinned + 2);
    CHECK(hipHostFree(pinned));
    return results;
}

CASE(hardware_float_atomics_are_lost_on_fine_grained_pinned_memory) {
    hipDeviceProp_t properties;
    CHECK(hipGetDeviceProperties(&properties, 0));
    const std::vector<float> added{25, 15}, lost{5, 0};
    expect_equal(add_to_pinned(hipHostMallocNonCoherent), added);
    bool in_hardware = std::strstr(properties.gcnArchName, "gfx90a");
    expect_equal(add_to_pinned(hipHostMallocCoherent), in_hardware ? lost : added);
}

void expect_shared_once_registered(int* host, int count) {
    CHECK(hipHostRegister(host, count * sizeof(int), hipHostRegisterMapped));
    expect_shared(host, device_pointer(host), count);
    CHECK(hipHostUnregister(host));
}

CASE(registered_heap_memory_leaves_its_neighbours) {
    std::vector<int> heap(COUNT + 2, -1);
    expect_shared_once_registered(&heap[1], COUNT);
    EXPECT(heap.front() == -1 && heap.back() == -1);
}

CASE(registered_stack_memory) {
    int stack[300];
    expect_shared_once_registered(stack, 300);
}

CASE(registered_memory_that_is_mapped_again) {
    const size_t size = COUNT * sizeof(int);
    void* address = nullptr;
    for (int round = 0; round < 2; round++) {
        address = mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        expect_shared_once_registered(static_cast<int*>(address), COUNT);
        munmap(address, size);
    }
}

CASE(registered_memory_takes_copies_and_atomics) {
    std::vector<int> host(COUNT);
    auto values = random_bits<int>(COUNT);
    DeviceArray<int> array(values);
    CHECK(hipHostRegister(host.data(), array.bytes, hipHostRegisterMapped));
    CHECK(hipMemcpyAsync(host.data(), array.data, array.bytes, hipMemcpyDeviceToHost));
    for_each(600, [data = device_pointer(host.data())] __device__(int i) {
        atomicAdd(&data[i % 3], 1);
    });
    CHECK(hipDeviceSynchronize());
    CHECK(hipHostUnregister(host.data()));
    expect_each(host, [&](int i) { return values[i] + (i < 3 ? 200u : 0u); });
}

CASE(managed_memory_allocated_again_and_again) {
    for (int count : {1, COUNT, 1 << 20, COUNT}) {
        int* managed;
        CHECK(hipMallocManaged(&managed, count * sizeof(int)));
        expect_shared(managed, managed, count);
        CHECK(hipFree(managed));
    }
}

CASE(managed_memory_takes_advice_prefetches_and_memset) {
    EXPECT(device_attribute(hipDeviceAttributeManagedMemory) == 1);
    const size_t size = COUNT * sizeof(int);
    int* managed;
    CHECK(hipMallocManaged(&managed, size));
    CHECK(hipMemAdvise(managed, size, hipMemAdviseSetPreferredLocation, 0));
    CHECK(hipMemPrefetchAsync(managed, size, 0));
    expect_shared(managed, managed);
    CHECK(hipMemset(managed, 1, size));
    CHECK(hipMemPrefetchAsync(managed, size, hipCpuDeviceId));
    CHECK(hipDeviceSynchronize());
    expect_each(managed, COUNT, [](int) { return 0x01010101; });
    CHECK(hipFree(managed));
}

CASE(device_memory_has_no_range_attributes) {
    DeviceArray<int> device(COUNT);
    EXPECT_STATUS(hipMemAdvise(device.data, device.bytes, hipMemAdviseSetReadMostly, 0),
                  hipErrorInvalidValue);
    int value;
    EXPECT_STATUS(hipMemRangeGetAttribute(&value, sizeof value, hipMemRangeAttributeReadMostly,
                                          device.data, device.bytes),
                  hipErrorInvalidValue);
    (void)hipGetLastError();
}

CASE(managed_variables) {
    managed_variable += 10;
    for_each(1, [] __device__(int) { managed_variable *= 2; });
    CHECK(hipDeviceSynchronize());
    EXPECT(managed_variable == 30);
}

CASE(one_load_reaches_memory_of_every_kind) {
    DeviceArray<int> device(std::vector<int>{10});
    int *pinned, *managed, registered = 13;
    CHECK(hipHostMalloc(&pinned, sizeof(int)));
    CHECK(hipMallocManaged(&managed, sizeof(int)));
    CHECK(hipHostRegister(&registered, sizeof(int), hipHostRegisterMapped));
    *pinned = 11;
    *managed = 12;
    DeviceArray<int*> places({device.data, pinned, managed, device_pointer(&registered)});
    auto load = [places = places.data] __device__(int i) { return *places[i % 4]; };
    expect_each(on_gpu<int>(WAVE, load), [](int i) { return 10 + i % 4; });
    CHECK(hipHostUnregister(&registered));
    CHECK(hipFree(managed));
    CHECK(hipHostFree(pinned));
}

CASE(the_device_has_no_image_support) {
    EXPECT(device_attribute(hipDeviceAttributeImageSupport) == 0);
}
