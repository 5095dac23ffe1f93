// usage: rocsparse FOLDER SIZE
// Compresses a dense lower triangular matrix, multiplies x by it, and solves for x again.
// The solver's waves spin until the rows that they depend on are done.
#include <rocsparse/rocsparse.h>

#include "../../support/arrays.h"

int main(int, char** argv) {
    ArrayFolder folder(argv[1]);
    int size = std::atoi(argv[2]);
    rocsparse_handle handle;
    rocsparse_mat_descr matrix;
    rocsparse_mat_info analysis;
    CHECK(rocsparse_create_handle(&handle));
    CHECK(rocsparse_create_mat_descr(&matrix));
    CHECK(rocsparse_create_mat_info(&analysis));

    double* dense = folder.to_device<double>("dense");
    int count, *row_counts = allocate<int>(size);
    CHECK(rocsparse_dnnz(handle, rocsparse_direction_row, size, size, matrix, dense, size,
                         row_counts, &count));
    double* values = allocate<double>(count);
    int *rows = allocate<int>(size + 1), *columns = allocate<int>(count);
    CHECK(rocsparse_ddense2csr(handle, size, size, matrix, dense, size, row_counts, values, rows,
                               columns));
    folder.from_device("values", values);
    folder.from_device("columns", columns);

    constexpr rocsparse_operation PLAIN = rocsparse_operation_none;
    double one = 1, zero = 0, *product = allocate<double>(size);
    CHECK(rocsparse_dcsrmv(handle, PLAIN, size, size, count, &one, matrix, values, rows, columns,
                           nullptr, folder.to_device<double>("x"), &zero, product));
    folder.from_device("product", product);

    size_t buffer_size;
    CHECK(rocsparse_dcsrsv_buffer_size(handle, PLAIN, size, count, matrix, values, rows, columns,
                                       analysis, &buffer_size));
    char* buffer = allocate<char>(buffer_size);
    double* solution = allocate<double>(size);
    CHECK(rocsparse_dcsrsv_analysis(handle, PLAIN, size, count, matrix, values, rows, columns,
                                    analysis, rocsparse_analysis_policy_force,
                                    rocsparse_solve_policy_auto, buffer));
    CHECK(rocsparse_dcsrsv_solve(handle, PLAIN, size, count, &one, matrix, values, rows, columns,
                                 analysis, product, solution, rocsparse_solve_policy_auto, buffer));
    folder.from_device("solution", solution);
    CHECK(rocsparse_destroy_handle(handle));
}
