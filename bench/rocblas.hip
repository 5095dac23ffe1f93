// `rocblas f16|f32 ROUNDS [warm-up]` times rocBLAS's product, with f32 sums.

#include <rocblas/rocblas.h>

#include "product.hpp"

void check(rocblas_status status, const char* call) {
    if (status != rocblas_status_success) {
        std::fprintf(stderr, "%s: %s\n", call, rocblas_status_to_string(status));
        std::exit(EXIT_FAILURE);
    }
}

// rocBLAS stores by columns, so the factors change places.
template <typename Input, rocblas_datatype INPUT>
void time_gemm(Method method) {
    rocblas_handle handle;
    CHECK(rocblas_create_handle(&handle));
    time_product<Input>(method, [&](float* output, const Input* a, const Input* b) {
        const float one = 1, zero = 0;
        const auto as_is = rocblas_operation_none;
        const auto f32 = rocblas_datatype_f32_r;
        CHECK(rocblas_gemm_ex(handle, as_is, as_is, SIZE, SIZE, SIZE, &one, b, INPUT, SIZE, a,
                              INPUT, SIZE, &zero, output, f32, SIZE, output, f32, SIZE, f32,
                              rocblas_gemm_algo_standard, 0, 0));
    });
    CHECK(rocblas_destroy_handle(handle));
}

int main(int argc, char** argv) {
    return run_chosen({{"f16", time_gemm<_Float16, rocblas_datatype_f16_r>},
                       {"f32", time_gemm<float, rocblas_datatype_f32_r>}},
                      argc, argv);
}
