// Modules and hiprtc. MODULE_BINARY and MODULE_SOURCE name the two forms of module_kernels.hip.

#include <hip/hiprtc.h>

#include <fstream>
#include <numeric>

#include "cases.hpp"

const char* path_in(const char* variable) {
    const char* path = std::getenv(variable);
    if (!path) fail(variable, " is not set");
    return path;
}

std::string read_file(const char* path) {
    std::ostringstream content;
    content << std::ifstream(path, std::ios::binary).rdbuf();
    return content.str();
}

void expect_transform_adds(hipModule_t module, int addend) {
    std::vector<int> start(256);
    std::iota(start.begin(), start.end(), 0);
    DeviceArray<int> values(start);
    struct {
        int* values;
        int factor;
    } arguments = {values.data, 3};
    size_t size = sizeof arguments;
    void* extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &arguments, HIP_LAUNCH_PARAM_BUFFER_SIZE,
                     &size, HIP_LAUNCH_PARAM_END};
    hipFunction_t transform;
    CHECK(hipModuleGetFunction(&transform, module, "transform"));
    CHECK(hipModuleLaunchKernel(transform, 2, 1, 1, 128, 1, 1, 0, nullptr, nullptr, extra));
    expect_each(values.read(), [=](int i) { return 3 * i + addend; });
}

CASE(a_module_loads_from_a_file) {
    hipModule_t module;
    CHECK(hipModuleLoad(&module, path_in("MODULE_BINARY")));
    expect_transform_adds(module, 100);
    CHECK(hipModuleUnload(module));
}

CASE(two_loads_of_one_image_have_their_own_variables) {
    std::string image = read_file(path_in("MODULE_BINARY"));
    hipModule_t changed, untouched;
    CHECK(hipModuleLoadData(&changed, image.data()));
    CHECK(hipModuleLoadData(&untouched, image.data()));
    hipDeviceptr_t address;
    size_t size;
    int offset = 7;
    CHECK(hipModuleGetGlobal(&address, &size, changed, "offset"));
    CHECK(hipMemcpyHtoD(address, &offset, size));
    expect_transform_adds(changed, 7);
    expect_transform_adds(untouched, 100);
    CHECK(hipModuleUnload(changed));
    CHECK(hipModuleUnload(untouched));
}

// No target is named: hiprtc asks the device for it.
std::string compile_at_run_time(int extra) {
    std::string source = read_file(path_in("MODULE_SOURCE"));
    std::string definition = "-DEXTRA=" + std::to_string(extra);
    const char* options[] = {definition.c_str()};
    hiprtcProgram program;
    size_t size;
    EXPECT(!hiprtcCreateProgram(&program, source.c_str(), "kernels.hip", 0, nullptr, nullptr));
    EXPECT(!hiprtcCompileProgram(program, 1, options));
    EXPECT(!hiprtcGetCodeSize(program, &size));
    std::string image(size, '\0');
    EXPECT(!hiprtcGetCode(program, image.data()));
    EXPECT(!hiprtcDestroyProgram(&program));
    return image;
}

// The two differ in one constant, and each is likely to be loaded where the other has just been.
CASE(hiprtc_modules_replace_one_another) {
    std::string images[] = {compile_at_run_time(1000), compile_at_run_time(2000)};
    for (int round = 0; round < 6; round++) {
        hipModule_t module;
        CHECK(hipModuleLoadData(&module, images[round % 2].data()));
        expect_transform_adds(module, round % 2 ? 2100 : 1100);
        CHECK(hipModuleUnload(module));
    }
}
