// usage: rocrand FOLDER SEED COUNT
// The start of several generators' sequences.
#include <rocrand/rocrand.h>

#include "../../support/arrays.h"

int main(int, char** argv) {
    ArrayFolder folder(argv[1]);
    unsigned long long seed = std::strtoull(argv[2], nullptr, 10);
    size_t count = std::atoi(argv[3]);

    auto generate = [&](const char* name, rocrand_rng_type type, auto* output, auto call,
                        auto... parameters) {
        rocrand_generator generator;
        CHECK(rocrand_create_generator(&generator, type));
        if (type != ROCRAND_RNG_QUASI_SOBOL32) CHECK(rocrand_set_seed(generator, seed));
        CHECK(call(generator, output, count, parameters...));
        folder.from_device(name, output);
        CHECK(rocrand_destroy_generator(generator));
    };
    constexpr rocrand_rng_type PHILOX = ROCRAND_RNG_PSEUDO_PHILOX4_32_10;
    generate("sobol", ROCRAND_RNG_QUASI_SOBOL32, allocate<unsigned>(count), rocrand_generate);
    generate("philox", PHILOX, allocate<unsigned>(count), rocrand_generate);
    generate("uniform", PHILOX, allocate<float>(count), rocrand_generate_uniform);
    generate("normal", PHILOX, allocate<float>(count), rocrand_generate_normal, 0.0f, 1.0f);
}
