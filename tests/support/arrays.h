// Raw arrays in a folder, which a test program exchanges with the Python test that checks it.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

// Every ROCm library, and OpenCL, reports success as zero.
#define CHECK(call)                                                                               \
    do {                                                                                          \
        if (int check_status = static_cast<int>(call)) {                                          \
            std::fprintf(stderr, "%s:%d: %s gave %d\n", __FILE__, __LINE__, #call, check_status); \
            std::exit(1);                                                                         \
        }                                                                                         \
    } while (false)

class ArrayFolder {
  public:
    explicit ArrayFolder(const char* path) : path_(path) {}

    std::vector<char> read(const std::string& name) const {
        std::vector<char> bytes(std::filesystem::file_size(path_ / name));
        CHECK(
            std::ifstream(path_ / name, std::ios::binary).read(bytes.data(), bytes.size()).fail());
        return bytes;
    }

    void write(const std::string& name, const std::vector<char>& bytes) const {
        CHECK(
            std::ofstream(path_ / name, std::ios::binary).write(bytes.data(), bytes.size()).fail());
    }

    template <class T = void>
    T* to_device(const std::string& name) const {
        std::vector<char> bytes = read(name);
        void* device;
        CHECK(hipMalloc(&device, bytes.size()));
        CHECK(hipMemcpy(device, bytes.data(), bytes.size(), hipMemcpyHostToDevice));
        return static_cast<T*>(device);
    }

    // Writes the whole allocation that `device` starts.
    void from_device(const std::string& name, void* device) const {
        size_t size;
        CHECK(hipMemPtrGetInfo(device, &size));
        std::vector<char> bytes(size);
        CHECK(hipDeviceSynchronize());
        CHECK(hipMemcpy(bytes.data(), device, size, hipMemcpyDeviceToHost));
        write(name, bytes);
    }

  private:
    std::filesystem::path path_;
};

// Device memory in which an element that is never written shows as NaN, or as all ones.
template <class T>
T* allocate(size_t count) {
    T* device;
    CHECK(hipMalloc(&device, count * sizeof(T)));
    CHECK(hipMemset(device, 0xff, count * sizeof(T)));
    return device;
}
