// usage: opencl FOLDER
// Compiles a kernel from source, which takes the square roots of "samples" and their histogram.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

#include "../../support/arrays.h"

constexpr size_t BINS = 64;  // Also the size of a work-group.

const char* SOURCE = R"(
  kernel void histogram(global const float* samples, global float* roots, global uint* counts) {
    local uint group_counts[64];
    size_t item = get_global_id(0), bin = get_local_id(0);
    group_counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    roots[item] = sqrt(samples[item]);
    atomic_inc(&group_counts[(uint)samples[item]]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&counts[bin], group_counts[bin]);
  })";

// Calls a function whose last parameter receives its status.
template <class Function, class... Arguments>
auto create(Function function, Arguments... arguments) {
    cl_int status;
    auto object = function(arguments..., &status);
    CHECK(status);
    return object;
}

int main(int, char** argv) {
    ArrayFolder folder(argv[1]);
    cl_platform_id platform;
    cl_device_id device;
    CHECK(clGetPlatformIDs(1, &platform, nullptr));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, nullptr));
    cl_context context = create(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    cl_command_queue queue = create(clCreateCommandQueueWithProperties, context, device, nullptr);
    cl_program program = create(clCreateProgramWithSource, context, 1, &SOURCE, nullptr);
    CHECK(clBuildProgram(program, 1, &device, "-cl-fp32-correctly-rounded-divide-sqrt", nullptr,
                         nullptr));
    cl_kernel kernel = create(clCreateKernel, program, "histogram");

    std::vector<char> samples = folder.read("samples");
    std::vector<char> roots(samples.size()), counts(BINS * sizeof(cl_uint));
    std::vector<cl_mem> buffers;
    for (std::vector<char>* array : {&samples, &roots, &counts}) {
        cl_mem buffer =
            create(clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, array->size(), array->data());
        CHECK(clSetKernelArg(kernel, buffers.size(), sizeof buffer, &buffer));
        buffers.push_back(buffer);
    }
    size_t items = samples.size() / sizeof(float);
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &BINS, 0, nullptr, nullptr));

    auto save = [&](const char* name, cl_mem buffer, std::vector<char>& array) {
        CHECK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, array.size(), array.data(), 0, nullptr,
                                  nullptr));
        folder.write(name, array);
    };
    save("roots", buffers[1], roots);
    save("counts", buffers[2], counts);
}
