// Prints the best rates of HIP's copies and fills, and of the C library's, in bytes a second. It
// warms up until standard input ends.

#include <cstring>

#include "comparison.hpp"

constexpr size_t SIZE = 64 << 20;
constexpr int ROUNDS = 3;

template <typename Work>
void print_rate(const char* name, Work work, const char* end = ", ") {
    double best = INFINITY;
    for (int round = 0; round < ROUNDS; round++) {
        best = std::min(best, seconds_for([&] { work(), finish_launches(); }));
    }
    std::printf("\"%s\": %.0f%s", name, SIZE / best, end);
}

void require(bool holds, const char* what) {
    if (!holds) {
        std::fprintf(stderr, "%s\n", what);
        std::exit(EXIT_FAILURE);
    }
}

void copy(void* destination, const void* source) {
    CHECK(hipMemcpy(destination, source, SIZE, hipMemcpyDefault));
}

int main() {
    std::vector<uint8_t> original(SIZE), pageable(SIZE);
    for (size_t i = 0; i < SIZE; i++) original[i] = i % 251;
    uint8_t *pinned, *first, *second;
    CHECK(hipHostMalloc(&pinned, SIZE));
    CHECK(hipMalloc(&first, SIZE));
    CHECK(hipMalloc(&second, SIZE));

    // The runtime fills, and copies within the device, with kernels.
    Method{ROUNDS, true}.warm_up([&] {
        CHECK(hipMemset(first, 0, SIZE));
        copy(second, first);
        finish_launches();
    });
    std::printf("{");
    print_rate("memcpy", [&] { std::memcpy(pageable.data(), original.data(), SIZE); });
    require(pageable == original, "memcpy has failed");
    print_rate("memset", [&] { std::memset(pageable.data(), 0, SIZE); });
    // The bytes go by every route in turn.
    print_rate("pageable to device", [&] { copy(first, original.data()); });
    print_rate("device to device", [&] { copy(second, first); });
    print_rate("device to pinned", [&] { copy(pinned, second); });
    print_rate("hipMemset", [&] { CHECK(hipMemset(first, 0xFF, SIZE)); });
    copy(pageable.data(), first);
    require(std::count(pageable.begin(), pageable.end(), 0xFF) == SIZE, "the fill is wrong");
    print_rate("pinned to device", [&] { copy(first, pinned); });
    print_rate("device to pageable", [&] { copy(pageable.data(), first); }, "}\n");
    require(pageable == original, "the copies have changed the bytes");
}
