/* Recognises descriptors of /dev/kfd and of the render nodes, and forwards their ioctls. */
#include "shim.h"

#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define KFD_IOCTLS 'K'
#define DRM_IOCTLS 'd'
#define KFD_SVM 0x20

/* How the argument of the SVM ioctl begins. */
struct svm_range {
    uint64_t address, size;
};

/* Every device is the one file of shared memory. */
static struct stat shared_memory;

void remember_device(int descriptor)
{
    syscall(SYS_fstat, descriptor, &shared_memory);
}

static bool are_one_file(const struct stat *attributes, const struct stat *known)
{
    return known->st_ino && attributes->st_ino == known->st_ino &&
           attributes->st_dev == known->st_dev;
}

static dev_t device_number(int descriptor)
{
    return lseek(descriptor, 0, SEEK_CUR);
}

void disguise_device(int descriptor, struct stat *attributes)
{
    if (!are_one_file(attributes, &shared_memory))
        return;
    attributes->st_mode = S_IFCHR | S_IRUSR | S_IWUSR;
    attributes->st_rdev = device_number(descriptor);
    attributes->st_size = attributes->st_blocks = 0;
}

bool is_same_file(int descriptor, const struct stat *known)
{
    struct stat attributes;
    return known->st_ino && descriptor >= 0 && syscall(SYS_fstat, descriptor, &attributes) == 0 &&
           are_one_file(&attributes, known);
}

bool is_device(int descriptor)
{
    return is_same_file(descriptor, &shared_memory);
}

static int forward(int descriptor, unsigned command, void *argument)
{
    struct call call = {
        .request = {.kind = KIND_IOCTL, .command = command, .device = device_number(descriptor)},
        .payload = argument,
        .sent_size = _IOC_SIZE(command),
        .received_size = _IOC_DIR(command) & _IOC_READ ? _IOC_SIZE(command) : 0,
    };
    find_runtime();
    if (_IOC_TYPE(command) == KFD_IOCTLS && _IOC_NR(command) == KFD_SVM) {
        const struct svm_range *range = argument;
        return call_about_range(&call, descriptor, range->address, range->size);
    }
    if (call_in_session(&call) < 0)
        return -1;
    if (call.descriptors[0] >= 0)
        memcpy((char *)argument + call.reply.descriptor_offset, call.descriptors, sizeof(int));
    return 0;
}

static int trace_and_forward(int descriptor, unsigned command, void *argument)
{
    struct traced_call call;
    wavetank_enter(&call, FIRST_IOCTL + (uint16_t)command, command, NULL);
    int result = forward(descriptor, command, argument);
    wavetank_leave(&call, result < 0 ? errno : 0);
    return result;
}

EXPORT int ioctl(int descriptor, unsigned long command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    unsigned type = _IOC_TYPE(command);
    if ((type == KFD_IOCTLS || type == DRM_IOCTLS) && is_device(descriptor))
        return trace_and_forward(descriptor, command, argument);
    return NEXT(ioctl)(descriptor, command, argument);
}
