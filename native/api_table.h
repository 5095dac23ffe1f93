/* The table behind the HSA functions, which ROCr hands to each library that it loads as a tool. */
#pragma once

#include "shim.h"

struct queue;
struct signal;
enum condition { EQUAL, NOT_EQUAL, LESS, NOT_LESS };

typedef uint64_t index_function(const struct queue *);
typedef int64_t load_function(struct signal *);
typedef void store_function(struct signal *, int64_t value);
typedef int64_t wait_function(struct signal *, enum condition, int64_t operand, uint64_t timeout,
                              int wait_state);

/* As much of hsa_api_trace.h's tables as the shim uses. They only ever grow at the end. */
struct table_version {
    uint32_t major, minor, step, reserved;
};
struct core_table {
    struct table_version version;
    void *earlier[6];
    agent_info_function *agent_info;
    void *between[4];
    index_function *read_index_acquire, *read_index_relaxed;
    void *later[26];
    load_function *load_relaxed, *load_acquire;
    store_function *store_relaxed, *store_release;
    wait_function *wait_relaxed, *wait_acquire;
    void *last[70];
    struct code_readers code_readers;
};
struct api_table {
    struct table_version version;
    struct core_table *core;
};
