/* Pads what ROCr allocates, and keeps what is freed from being used again for a while.
 *
 * That happens below HIP and OpenCL, so their own books and errors stay as they are. */
#include "checker.h"

#include <pthread.h>

#define MOST_HELD 1024
#define MOST_HELD_BYTES (256ul << 20)

enum { HSA_SUCCESS = 0, HSA_INVALID_ARGUMENT = 0x1001 };
enum { AGENT_INFO_DEVICE = 17, DEVICE_CPU = 0 };
enum { POOL_INFO_ACCESS = 0, NEVER_ALLOWED = 0, DISALLOWED_BY_DEFAULT = 2 };

/* The start of hsa_amd_pointer_info_t. */
struct pointer_info {
    uint32_t size, type;
    void *agent_base, *host_base;
    size_t bytes;
    void *user_data;
};

int hsa_agent_get_info(uint64_t agent, int attribute, void *value);
int hsa_amd_pointer_info(const void *, struct pointer_info *, void *, void *, void *);
EXPORT int hsa_amd_memory_pool_free(void *pointer);

static pthread_mutex_t holding = PTHREAD_MUTEX_INITIALIZER;
static struct block {
    void *pointer;
    size_t size;
} held[MOST_HELD];
static size_t first_held, held_count, held_bytes;

/* 0 unless ROCr has a block that begins there. */
static size_t size_of(const void *pointer)
{
    struct pointer_info info = {.size = sizeof info};
    bool is_known = !REAL(hsa_amd_pointer_info)(pointer, &info, NULL, NULL, NULL) && info.type;
    return is_known && info.agent_base == pointer ? info.bytes : 0;
}

static void release_oldest(void)
{
    struct block block = held[first_held];
    first_held = (first_held + 1) % MOST_HELD;
    held_count--;
    held_bytes -= block.size;
    note_call(NOTE_RELEASED, block.pointer, 0, (struct note_details){0}, NULL);
    REAL(hsa_amd_memory_pool_free)(block.pointer);
}

static void release_all(void)
{
    pthread_mutex_lock(&holding);
    while (held_count)
        release_oldest();
    pthread_mutex_unlock(&holding);
}

static bool is_held(const void *pointer)
{
    for (size_t index = 0; index < held_count; index++)
        if (held[(first_held + index) % MOST_HELD].pointer == pointer)
            return true;
    return false;
}

static int hold(void *pointer, const char *function, int (*free)(void *))
{
    size_t size = pointer ? size_of(pointer) : 0;
    if (!size)
        return free(pointer);
    pthread_mutex_lock(&holding);
    bool is_again = is_held(pointer);
    note_call(is_again ? NOTE_FREE_REFUSED : NOTE_FREED, pointer, 0, (struct note_details){0}, function);
    if (!is_again) {
        while (held_count == MOST_HELD || (held_count && held_bytes + size > MOST_HELD_BYTES))
            release_oldest();
        held[(first_held + held_count++) % MOST_HELD] = (struct block){pointer, size};
        held_bytes += size;
    }
    pthread_mutex_unlock(&holding);
    return is_again ? HSA_INVALID_ARGUMENT : HSA_SUCCESS;
}

static uint32_t stock_for(const void *caller)
{
    if (is_in_library(caller, "libamdhip64"))
        return STOCK_RUNTIME; /* until HIP's own function says more */
    return is_in_library(caller, "libamdocl") ? STOCK_OPENCL : STOCK_HSA;
}

/* What fits only with no padding, and with nothing held back, is allocated so. */
#define ALLOCATE(name, pointer, size, ...)                                              \
    size_t room = size && size + padding_for(size) >= size ? size + padding_for(size) : size; \
    int error = REAL(name)(__VA_ARGS__);                                                \
    if (error) {                                                                        \
        release_all();                                                                  \
        room = size;                                                                    \
        error = REAL(name)(__VA_ARGS__);                                                \
    }                                                                                   \
    if (!error) {                                                                       \
        uint32_t stock = stock_for(__builtin_return_address(0));                        \
        struct note_details details = {.room = room, .stock = stock};                   \
        note_call(NOTE_ALLOCATED, *pointer, size, details, #name);                      \
    }                                                                                   \
    return error

EXPORT int hsa_amd_memory_pool_allocate(uint64_t pool, size_t size, uint32_t flags, void **pointer)
{
    ALLOCATE(hsa_amd_memory_pool_allocate, pointer, size, pool, room, flags, pointer);
}

EXPORT int hsa_memory_allocate(uint64_t region, size_t size, void **pointer)
{
    ALLOCATE(hsa_memory_allocate, pointer, size, region, room, pointer);
}

EXPORT int hsa_amd_memory_pool_free(void *pointer)
{
    return hold(pointer, __func__, REAL(hsa_amd_memory_pool_free));
}

EXPORT int hsa_memory_free(void *pointer)
{
    return hold(pointer, __func__, REAL(hsa_memory_free));
}

EXPORT int hsa_shut_down(void)
{
    release_all();
    return REAL(hsa_shut_down)();
}

/* ROCr shares only a whole block, padding and all. */
EXPORT int hsa_amd_ipc_memory_create(void *pointer, size_t size, void *handle)
{
    wavetank_note(NOTE_SHARED, (uintptr_t)pointer, 0, NULL, 0);
    return REAL(hsa_amd_ipc_memory_create)(pointer, size_of(pointer) ?: size, handle);
}

/* HIP does small copies with the CPU if that can reach device memory, and no check would see them. */
EXPORT int hsa_amd_agent_memory_pool_get_info(uint64_t agent, uint64_t pool, int attribute, void *value)
{
    int error = REAL(hsa_amd_agent_memory_pool_get_info)(agent, pool, attribute, value), device;
    if (!error && attribute == POOL_INFO_ACCESS && *(int *)value == DISALLOWED_BY_DEFAULT &&
        (is_checked("race") || is_checked("init")) &&
        stock_for(__builtin_return_address(0)) != STOCK_HSA &&
        !REAL(hsa_agent_get_info)(agent, AGENT_INFO_DEVICE, &device) && device == DEVICE_CPU)
        *(int *)value = NEVER_ALLOWED;
    return error;
}

/* A forked child has none of its parent's blocks. */
static void forget_blocks(void)
{
    pthread_mutex_init(&holding, NULL);
    held_count = held_bytes = 0;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_blocks);
}
