// All kernels that run with no host program, in one unit: the compiler is slow to start.

#include "arithmetic.hip"
#include "caches.hip"
#include "laplacian.hip"
#include "latency.hip"
#include "streams.hip"
