// Times a product of two square matrices on the GPU, and checks it. All are stored by rows.

#pragma once

#include "comparison.hpp"

constexpr int SIZE = 1024;

// `multiply` takes the output and the two factors, whose small integers keep every sum exact.
template <typename Input, typename Multiply>
void time_product(Method method, Multiply multiply) {
    auto a = random_integers<Input>(SIZE * SIZE, 16), b = random_integers<Input>(SIZE * SIZE, 16);
    std::vector<float> wide_b(b.host.begin(), b.host.end());
    Array output{std::vector<float>(SIZE * SIZE)};
    auto on_gpu = [&] {
        multiply(output.device, a.device, b.device);
        finish_launches();
    };
    method.warm_up(on_gpu);
    double best = INFINITY;
    for (int round = 0; round < method.rounds; round++) best = std::min(best, seconds_for(on_gpu));
    for (int row = 0; row < SIZE; row++) {
        float* sums = &output.host[row * SIZE];
        for (int k = 0; k < SIZE; k++) {
            float factor = a.host[row * SIZE + k];
            for (int i = 0; i < SIZE; i++) sums[i] += factor * wide_b[k * SIZE + i];
        }
    }
    require_equal_sides(output, 0);
    std::printf("{\"gpu_seconds\": %.9f, \"size\": %d}\n", best, SIZE);
}
