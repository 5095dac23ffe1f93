// usage: miopen FOLDER BATCH CHANNELS SIZE FILTERS FILTER_SIZE PADDING STRIDE
// A convolution and both of its gradients, each by every algorithm that MIOpen finds.
// Results are written as NAME-0, NAME-1 and so on.
#include <miopen/miopen.h>

#include "../../support/arrays.h"

constexpr int MAX_ALGORITHMS = 8;

struct Tensor {
    miopenTensorDescriptor_t shape;
    size_t count;
    float* data;

    Tensor(int n, int channels, int size, float* data)
        : count(size_t(n) * channels * size * size), data(data) {
        CHECK(miopenCreateTensorDescriptor(&shape));
        CHECK(miopenSet4dTensorDescriptor(shape, miopenFloat, n, channels, size, size));
    }
};

// The three directions have the same three calls, which take two tensors and give a third.
template <class WorkspaceSize, class Find, class Run, class Algorithm>
void convolve(const ArrayFolder& folder, const std::string& name, miopenHandle_t handle,
              miopenConvolutionDescriptor_t convolution, const Tensor& first, const Tensor& second,
              const Tensor& output, WorkspaceSize workspace_size, Find find, Run run,
              Algorithm miopenConvAlgoPerf_t::* algorithm) {
    size_t size;
    CHECK(workspace_size(&size));
    char* workspace = size ? allocate<char>(size) : nullptr;
    miopenConvAlgoPerf_t found[MAX_ALGORITHMS];
    int count;
    CHECK(find(handle, first.shape, first.data, second.shape, second.data, convolution,
               output.shape, allocate<float>(output.count), MAX_ALGORITHMS, &count, found,
               workspace, size, false));
    for (int index = 0; index < count; ++index) {
        float alpha = 1, beta = 0, *result = allocate<float>(output.count);
        CHECK(run(handle, &alpha, first.shape, first.data, second.shape, second.data, convolution,
                  found[index].*algorithm, &beta, output.shape, result, workspace, size));
        folder.from_device(name + "-" + std::to_string(index), result);
    }
}

int main(int, char** argv) {
    ArrayFolder folder(argv[1]);
    auto number = [&](int index) { return std::atoi(argv[index]); };
    int batch = number(2), channels = number(3), size = number(4), filters = number(5);
    int filter_size = number(6), padding = number(7), stride = number(8);

    miopenHandle_t handle;
    CHECK(miopenCreate(&handle));
    miopenConvolutionDescriptor_t convolution;
    CHECK(miopenCreateConvolutionDescriptor(&convolution));
    CHECK(miopenInitConvolutionDescriptor(convolution, miopenConvolution, padding, padding, stride,
                                          stride, 1, 1));
    int output_size = (size + 2 * padding - filter_size) / stride + 1;
    Tensor x(batch, channels, size, folder.to_device<float>("x"));
    Tensor w(filters, channels, filter_size, folder.to_device<float>("w"));
    Tensor dy(batch, filters, output_size, folder.to_device<float>("dy"));

    convolve(
        folder, "y", handle, convolution, x, w, dy,
        [&](size_t* size) {
            return miopenConvolutionForwardGetWorkSpaceSize(handle, w.shape, x.shape, convolution,
                                                            dy.shape, size);
        },
        miopenFindConvolutionForwardAlgorithm, miopenConvolutionForward,
        &miopenConvAlgoPerf_t::fwd_algo);
    convolve(
        folder, "dx", handle, convolution, dy, w, x,
        [&](size_t* size) {
            return miopenConvolutionBackwardDataGetWorkSpaceSize(handle, dy.shape, w.shape,
                                                                 convolution, x.shape, size);
        },
        miopenFindConvolutionBackwardDataAlgorithm, miopenConvolutionBackwardData,
        &miopenConvAlgoPerf_t::bwd_data_algo);
    convolve(
        folder, "dw", handle, convolution, dy, x, w,
        [&](size_t* size) {
            return miopenConvolutionBackwardWeightsGetWorkSpaceSize(handle, dy.shape, x.shape,
                                                                    convolution, w.shape, size);
        },
        miopenFindConvolutionBackwardWeightsAlgorithm, miopenConvolutionBackwardWeights,
        &miopenConvAlgoPerf_t::bwd_weights_algo);
    CHECK(miopenDestroy(handle));
}
