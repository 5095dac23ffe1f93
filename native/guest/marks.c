/* What a program has of the shim in a full-system guest, where the GPU's driver is the real one:
 * m5ops and roctx, whose calls each go over a connection of their own to the agent, and on to the
 * host; and the hiding of images. */
#include "../api_table.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* A BAR of the card. */
#define STATUS_PATH "/dev/wavetank/status"
/* The agent sends it when the run has done what was asked. */
#define FINISH_SIGNAL (SIGRTMAX - 3)

struct status *_Atomic status;

int ensure_attached(void)
{
    if (status)
        return 0;
    int file = open(STATUS_PATH, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return -1;
    void *page = mmap(NULL, sizeof *status, PROT_READ, MAP_SHARED, file, 0);
    close(file);
    if (page == MAP_FAILED)
        return -1;
    status = page;
    return 0;
}

int call_in_session(struct call *call)
{
    uint32_t operation = call->request.kind == KIND_M5OP ? call->request.command : 0;
    /* So that a restored run does not print again what came before its checkpoint. */
    if (operation == M5OP_CHECKPOINT)
        fflush(NULL);
    int connection = connect_to_driver();
    if (connection < 0)
        return -1;
    int result = exchange(connection, call);
    close(connection);
    return result;
}

const void *behind_tracer(const void *address)
{
    return address;
}

EXPORT bool OnLoad(struct api_table *table, uint64_t version, uint64_t failed_count,
                   const char *const *failed_tools)
{
    hide_images(&table->core->agent_info);
    return true;
}

bool is_same_file(int descriptor, const struct stat *known)
{
    struct stat found;
    return known->st_ino && descriptor >= 0 && syscall(SYS_fstat, descriptor, &found) == 0 &&
           found.st_dev == known->st_dev && found.st_ino == known->st_ino;
}

#define OPEN(name)                                                                           \
    EXPORT int name(const char *path, int flags, ...)                                        \
    {                                                                                        \
        va_list rest;                                                                        \
        va_start(rest, flags);                                                               \
        bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;                  \
        mode_t mode = creates ? va_arg(rest, mode_t) : 0;                                    \
        va_end(rest);                                                                        \
        const char *volatile given = path; /* libc declares that it is never null */         \
        return given && is_m5_path(path) ? open_m5_device() : NEXT(name)(path, flags, mode); \
    }

OPEN(open)
OPEN(open64)

/* Allocators call these, so they cannot look for the functions that they hide. */
EXPORT void *mmap(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    if (!(flags & MAP_ANONYMOUS) && is_m5_device(file))
        return map_m5_window(size);
    return (void *)syscall(SYS_mmap, address, size, protection, flags, file, offset);
}

EXPORT void *mmap64(void *address, size_t size, int protection, int flags, int file, off_t offset)
{
    return mmap(address, size, protection, flags, file, offset);
}

EXPORT int munmap(void *address, size_t size)
{
    forget_m5_window(address);
    return syscall(SYS_munmap, address, size);
}

static void finish(int number)
{
    fflush(NULL);
    _exit(0);
}

__attribute__((constructor)) static void await_finish(void)
{
    sigaction(FINISH_SIGNAL, &(struct sigaction){.sa_handler = finish}, NULL);
}
