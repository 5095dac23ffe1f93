/* Carries one request to the driver and brings back its reply. */
#include "shim.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

static struct sockaddr_un driver = {.sun_family = AF_UNIX};
static socklen_t driver_size;

/* Runs at load, because the program may clear its environment later. */
__attribute__((constructor)) static void find_driver(void)
{
    const char *name = getenv(SOCKET_VARIABLE);
    if (driver_size || !name || strlen(name) >= sizeof driver.sun_path)
        return;
    memcpy(driver.sun_path + 1, name, strlen(name));
    driver_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name);
}

/* Anyone can take the name of an abstract socket once its owner has gone. */
static bool is_same_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.uid == geteuid();
}

int connect_to_driver(void)
{
    find_driver(); /* another library's constructor may come before ours */
    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (connection < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(connect(connection, (struct sockaddr *)&driver, driver_size)) < 0) {
        close(connection);
        return fail(ENODEV);
    }
    if (!is_same_user(connection)) {
        close(connection);
        return fail(EACCES);
    }
    return connection;
}

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof((struct call *)0)->descriptors)];
};

static ssize_t send_request(int connection, struct call *call)
{
    struct iovec parts[] = {
        {&call->request, sizeof call->request},
        {call->payload, call->sent_size},
    };
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = LENGTH(parts)};
    union control control = {.header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    if (call->sent_descriptor) {
        memcpy(CMSG_DATA(&control.header), call->sent_descriptor, sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(sizeof(int));
    }
    return TEMP_FAILURE_RETRY(sendmsg(connection, &message, MSG_NOSIGNAL));
}

static int receive_reply(int connection, struct call *call)
{
    struct iovec parts[] = {
        {&call->reply, sizeof call->reply},
        {call->payload, call->received_size},
    };
    union control control;
    struct msghdr message = {
        .msg_iov = parts,
        .msg_iovlen = LENGTH(parts),
        .msg_control = &control,
        .msg_controllen = sizeof control,
    };
    if (TEMP_FAILURE_RETRY(recvmsg(connection, &message, MSG_CMSG_CLOEXEC)) <= 0)
        return fail(ENODEV);
    if (message.msg_flags & MSG_CTRUNC)
        return fail(EMFILE);
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    if (rights)
        memcpy(call->descriptors, CMSG_DATA(rights), rights->cmsg_len - CMSG_LEN(0));
    return call->reply.error ? fail(call->reply.error) : 0;
}

int exchange(int connection, struct call *call)
{
    memset(call->descriptors, -1, sizeof call->descriptors);
    if (send_request(connection, call) < 0)
        return fail(errno == EFAULT ? EFAULT : ENODEV);
    return receive_reply(connection, call);
}
