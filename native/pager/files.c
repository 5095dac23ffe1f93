/* Lets mirrored memory be read from and written to files and sockets.
 *
 * Linux raises no signal when a system call meets a protected page, and fails the call. So the call
 * gets a buffer of its own, and the pager copies as the program would. */
#include "pager.h"

#include <limits.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "forwarding.h"

#undef fread_unlocked
#undef fwrite_unlocked

enum direction { INPUT, OUTPUT };

/* The program's buffers, and the one that stands for them all. */
struct detour {
    const struct iovec *parts;
    size_t count;
    enum direction direction;
    struct iovec buffer;
};

static void copy_parts(const struct detour *detour, size_t size)
{
    char *place = detour->buffer.iov_base;
    for (const struct iovec *part = detour->parts; size > 0; part++) {
        size_t step = smaller(part->iov_len, size);
        if (detour->direction == INPUT)
            memcpy(part->iov_base, place, step);
        else
            memcpy(place, part->iov_base, step);
        place += step;
        size -= step;
    }
}

/* Returns false if the call can go ahead as it is. */
static bool begin_detour(struct detour *detour)
{
    if (!has_mirrors() || !detour->parts || detour->count > IOV_MAX)
        return false;
    bool is_needed = false;
    size_t size = 0;
    for (size_t index = 0; index < detour->count; index++) {
        is_needed |= mirror_at(detour->parts[index].iov_base) != NULL;
        size += detour->parts[index].iov_len;
    }
    if (!is_needed || !size)
        return false;
    detour->buffer = (struct iovec){map_memory(NULL, size, PROT_READ | PROT_WRITE), size};
    if (detour->buffer.iov_base && detour->direction == OUTPUT)
        copy_parts(detour, size);
    return detour->buffer.iov_base;
}

static void end_detour(const struct detour *detour, ssize_t received)
{
    int before = errno;
    if (detour->direction == INPUT && received > 0)
        copy_parts(detour, smaller(received, detour->buffer.iov_len));
    munmap(detour->buffer.iov_base, detour->buffer.iov_len);
    errno = before;
}

/* The result counts items of `unit` bytes. */
#define PLAIN(type, name, direction, start, unit, items, ...)                              \
    EXPORT type name(PARAMETERS(__VA_ARGS__))                                              \
    {                                                                                      \
        struct detour detour = {&(struct iovec){(void *)start, unit * items}, 1, direction}; \
        if (!begin_detour(&detour))                                                        \
            return REAL(name)(ARGUMENTS(__VA_ARGS__));                                     \
        start = detour.buffer.iov_base;                                                    \
        type result = REAL(name)(ARGUMENTS(__VA_ARGS__));                                  \
        end_detour(&detour, result * unit);                                                \
        return result;                                                                     \
    }

#define VECTORED(name, direction, ...)                       \
    EXPORT ssize_t name(PARAMETERS(__VA_ARGS__))             \
    {                                                        \
        struct detour detour = {p2, p3, direction};          \
        if (!begin_detour(&detour))                          \
            return REAL(name)(ARGUMENTS(__VA_ARGS__));       \
        p2 = &detour.buffer, p3 = 1;                         \
        ssize_t result = REAL(name)(ARGUMENTS(__VA_ARGS__)); \
        end_detour(&detour, result);                         \
        return result;                                       \
    }

PLAIN(ssize_t, read, INPUT, p2, 1, p3, int, void *, size_t)
PLAIN(ssize_t, pread, INPUT, p2, 1, p3, int, void *, size_t, off_t)
PLAIN(ssize_t, pread64, INPUT, p2, 1, p3, int, void *, size_t, off64_t)
PLAIN(ssize_t, recv, INPUT, p2, 1, p3, int, void *, size_t, int)
PLAIN(ssize_t, recvfrom, INPUT, p2, 1, p3, int, void *, size_t, int, __SOCKADDR_ARG, socklen_t *)
PLAIN(ssize_t, getrandom, INPUT, p1, 1, p2, void *, size_t, unsigned)
PLAIN(size_t, fread, INPUT, p1, p2, p3, void *, size_t, size_t, FILE *)
PLAIN(size_t, fread_unlocked, INPUT, p1, p2, p3, void *, size_t, size_t, FILE *)
PLAIN(ssize_t, write, OUTPUT, p2, 1, p3, int, const void *, size_t)
PLAIN(ssize_t, pwrite, OUTPUT, p2, 1, p3, int, const void *, size_t, off_t)
PLAIN(ssize_t, pwrite64, OUTPUT, p2, 1, p3, int, const void *, size_t, off64_t)
PLAIN(ssize_t, send, OUTPUT, p2, 1, p3, int, const void *, size_t, int)
PLAIN(ssize_t, sendto, OUTPUT, p2, 1, p3, int, const void *, size_t, int, __CONST_SOCKADDR_ARG,
      socklen_t)
PLAIN(size_t, fwrite, OUTPUT, p1, p2, p3, const void *, size_t, size_t, FILE *)
PLAIN(size_t, fwrite_unlocked, OUTPUT, p1, p2, p3, const void *, size_t, size_t, FILE *)

VECTORED(readv, INPUT, int, const struct iovec *, int)
VECTORED(preadv, INPUT, int, const struct iovec *, int, off_t)
VECTORED(preadv64, INPUT, int, const struct iovec *, int, off64_t)
VECTORED(preadv2, INPUT, int, const struct iovec *, int, off_t, int)
VECTORED(preadv64v2, INPUT, int, const struct iovec *, int, off64_t, int)
VECTORED(writev, OUTPUT, int, const struct iovec *, int)
VECTORED(pwritev, OUTPUT, int, const struct iovec *, int, off_t)
VECTORED(pwritev64, OUTPUT, int, const struct iovec *, int, off64_t)
VECTORED(pwritev2, OUTPUT, int, const struct iovec *, int, off_t, int)
VECTORED(pwritev64v2, OUTPUT, int, const struct iovec *, int, off64_t, int)

EXPORT ssize_t recvmsg(int socket, struct msghdr *message, int flags)
{
    struct detour detour = {message->msg_iov, message->msg_iovlen, INPUT};
    if (!begin_detour(&detour))
        return REAL(recvmsg)(socket, message, flags);
    message->msg_iov = &detour.buffer, message->msg_iovlen = 1;
    ssize_t result = REAL(recvmsg)(socket, message, flags);
    message->msg_iov = (struct iovec *)detour.parts, message->msg_iovlen = detour.count;
    end_detour(&detour, result);
    return result;
}

EXPORT ssize_t sendmsg(int socket, const struct msghdr *message, int flags)
{
    struct detour detour = {message->msg_iov, message->msg_iovlen, OUTPUT};
    if (!begin_detour(&detour))
        return REAL(sendmsg)(socket, message, flags);
    struct msghdr diverted = *message;
    diverted.msg_iov = &detour.buffer, diverted.msg_iovlen = 1;
    ssize_t result = REAL(sendmsg)(socket, &diverted, flags);
    end_detour(&detour, result);
    return result;
}
