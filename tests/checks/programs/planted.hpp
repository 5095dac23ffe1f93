// Small programs with one planted bug each, and a corrected twin of each.
//
// A case is a function of `BUG`. `PROGRAM bugs` runs all with it, `PROGRAM twins` all without, and
// a further argument picks one. The line at fault ends in a comment with the finding's kind and
// the case's name. Of a race, either side will do.
#pragma once

#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define OK(call)                                                        \
    do {                                                                \
        if (hipError_t error = (call)) {                                \
            std::printf("line %d: HIP error %d\n", __LINE__, error);    \
            std::exit(1);                                               \
        }                                                               \
    } while (0)

struct Case {
    const char *name;
    void (*bug)(), (*twin)();
};
inline std::vector<Case> cases;

#define CASE(name)                                                                   \
    template <bool BUG> void name();                                                 \
    const bool has_##name = (cases.push_back({#name, name<true>, name<false>}), true); \
    template <bool BUG> void name()
#define KERNEL template <bool BUG> __global__ void
#define T int(threadIdx.x)
#define I int(blockIdx.x * blockDim.x + threadIdx.x)

// Device memory that nothing has written.
template <class E> struct Fresh {
    E *data;
    size_t count;

    explicit Fresh(size_t count) : count(count) { OK(hipMalloc(&data, count * sizeof(E))); }
    Fresh(const Fresh &) = delete;
    ~Fresh() { OK(hipFree(data)); }
    operator E *() const { return data; }

    std::vector<E> fetch() const
    {
        std::vector<E> values(count);
        OK(hipMemcpy(values.data(), data, count * sizeof(E), hipMemcpyDeviceToHost));
        return values;
    }
};

// Device memory that holds 1, 2, 3 and so on, times `step`.
template <class E> struct Filled : Fresh<E> {
    explicit Filled(size_t count, int step = 1) : Fresh<E>(count)
    {
        std::vector<E> values(count);
        for (size_t index = 0; index < count; index++)
            values[index] = E((index + 1) * step);
        OK(hipMemcpy(this->data, values.data(), count * sizeof(E), hipMemcpyHostToDevice));
    }
};

int main(int argc, char **argv)
{
    void *leaked;
    if (argc > 2 && std::string(argv[2]) == "leak")
        OK(hipMalloc(&leaked, 100));
    for (const Case &each : cases) {
        if (argc > 2 && std::string(argv[2]) != each.name)
            continue;
        (std::string(argv[1]) == "bugs" ? each.bug : each.twin)();
        OK(hipDeviceSynchronize());
        std::printf("%s\n", each.name);
    }
}
