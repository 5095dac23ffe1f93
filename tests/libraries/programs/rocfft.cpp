// usage: rocfft FOLDER single|double complex|real LENGTH...
// The forward transform of "signal". The first length is that of the contiguous dimension.
#include <rocfft/rocfft.h>

#include "../../support/arrays.h"

int main(int argc, char** argv) {
    ArrayFolder folder(argv[1]);
    bool is_double = std::string(argv[2]) == "double", is_real = std::string(argv[3]) == "real";
    std::vector<size_t> lengths;
    for (int index = 4; index < argc; ++index) lengths.push_back(std::atoi(argv[index]));
    size_t count = is_real ? lengths[0] / 2 + 1 : lengths[0];
    for (size_t index = 1; index < lengths.size(); ++index) count *= lengths[index];

    CHECK(rocfft_setup());
    rocfft_plan plan;
    CHECK(rocfft_plan_create(
        &plan, rocfft_placement_notinplace,
        is_real ? rocfft_transform_type_real_forward : rocfft_transform_type_complex_forward,
        is_double ? rocfft_precision_double : rocfft_precision_single, lengths.size(),
        lengths.data(), 1, nullptr));
    void* signal = folder.to_device("signal");
    void* spectrum = allocate<char>(count * (is_double ? sizeof(double2) : sizeof(float2)));
    CHECK(rocfft_execute(plan, &signal, &spectrum, nullptr));
    folder.from_device("spectrum", spectrum);
    CHECK(rocfft_plan_destroy(plan));
    CHECK(rocfft_cleanup());
}
