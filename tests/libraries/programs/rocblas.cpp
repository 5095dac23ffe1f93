// usage: rocblas FOLDER TYPE M N K TRANSPOSES
// c = 2 op(a) op(b) - c, in column-major order. TRANSPOSES is NN, NT, TN or TT.
#include <rocblas/rocblas.h>

#include <map>

#include "../../support/arrays.h"

int main(int, char** argv) {
    const std::map<std::string, rocblas_datatype> types = {{"f64", rocblas_datatype_f64_r},
                                                           {"f32", rocblas_datatype_f32_r},
                                                           {"f16", rocblas_datatype_f16_r},
                                                           {"bf16", rocblas_datatype_bf16_r}};
    ArrayFolder folder(argv[1]);
    rocblas_datatype type = types.at(argv[2]);
    int m = std::atoi(argv[3]), n = std::atoi(argv[4]), k = std::atoi(argv[5]);
    bool transpose_a = argv[6][0] == 'T', transpose_b = argv[6][1] == 'T';
    auto operation = [](bool transpose) {
        return transpose ? rocblas_operation_transpose : rocblas_operation_none;
    };

    rocblas_handle handle;
    CHECK(rocblas_create_handle(&handle));
    void *a = folder.to_device("a"), *b = folder.to_device("b"), *c = folder.to_device("c");
    auto multiply = [&](auto alpha, auto beta, rocblas_datatype compute_type) {
        CHECK(rocblas_gemm_ex(handle, operation(transpose_a), operation(transpose_b), m, n, k,
                              &alpha, a, type, transpose_a ? k : m, b, type, transpose_b ? n : k,
                              &beta, c, type, m, c, type, m, compute_type,
                              rocblas_gemm_algo_standard, 0, 0));
    };
    if (type == rocblas_datatype_f64_r) {
        multiply(2.0, -1.0, rocblas_datatype_f64_r);
    } else {
        multiply(2.0f, -1.0f, rocblas_datatype_f32_r);
    }
    folder.from_device("result", c);
    CHECK(rocblas_destroy_handle(handle));
}
