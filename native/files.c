/* Shows the driver's files under /dev, /sys and /proc to the functions of libc that take a path.
 * None of them exists on disk. */
#include "shim.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

static bool is_virtual(const char *path)
{
    static const char *const prefixes[] = {VIRTUAL_PATHS};
    /* libc's headers promise the compiler that no path is null, but programs pass null. */
    const char *volatile unchecked = path;
    if (!unchecked || path[0] != '/')
        return false;
    for (size_t index = 0; index < LENGTH(prefixes); index++)
        if (strncmp(path, prefixes[index], strlen(prefixes[index])) == 0)
            return true;
    return is_m5_path(path);
}

static int fetch(const char *path, unsigned lookup, mode_t *mode)
{
    if (is_m5_path(path)) {
        *mode = S_IFCHR | S_IRUSR | S_IWUSR;
        return open_m5_device();
    }
    int connection = connect_to_driver();
    if (connection < 0)
        return -1;
    struct call call = {
        .request = {.kind = KIND_OPEN, .command = lookup},
        .payload = (void *)path,
        .sent_size = strlen(path),
    };
    int result = exchange(connection, &call);
    close(connection);
    if (result < 0)
        return -1;
    *mode = call.reply.value;
    if (S_ISCHR(*mode))
        remember_device(call.descriptors[0]);
    return call.descriptors[0];
}

static int close_and_fail(int descriptor, int error)
{
    close(descriptor);
    return fail(error);
}

/* Opening */

static int open_virtual(const char *path, int flags)
{
    mode_t mode;
    int descriptor = fetch(path, LOOKUP_FILE, &mode);
    if (descriptor < 0)
        return -1;
    if (S_ISDIR(mode))
        return close_and_fail(descriptor, EISDIR);
    if (flags & O_DIRECTORY)
        return close_and_fail(descriptor, ENOTDIR);
    if (S_ISREG(mode) && (flags & O_ACCMODE) != O_RDONLY)
        return close_and_fail(descriptor, EACCES);
    if (!(flags & O_CLOEXEC))
        fcntl(descriptor, F_SETFD, 0);
    return descriptor;
}

static FILE *fopen_virtual(const char *path, const char *mode)
{
    int access_mode = mode[0] == 'r' && !strchr(mode, '+') ? O_RDONLY : O_RDWR;
    int descriptor = open_virtual(path, access_mode | O_CLOEXEC);
    return descriptor < 0 ? NULL : fdopen(descriptor, mode);
}

/* libdrm looks for the GPUs' names in /usr, also where it has been unpacked somewhere else. */
static FILE *fopen_beside(const void *caller, const char *path)
{
    Dl_info library;
    char beside[PATH_MAX];
    if (strcmp(path, "/usr/share/libdrm/amdgpu.ids") || !dladdr(caller, &library))
        return NULL;
    const char *name = strrchr(library.dli_fname, '/');
    int length = name ? name - library.dli_fname : 0;
    snprintf(beside, sizeof beside, "%.*s/../..%s", length, library.dli_fname,
             path + strlen("/usr"));
    return NEXT(fopen)(beside, "r");
}

/* Defines the libc function `name`: `instead` for the driver's paths, or else the hidden one. */
#define REDIRECT(type, name, parameters, arguments, instead)      \
    EXPORT type name parameters                                   \
    {                                                             \
        return is_virtual(path) ? instead : NEXT(name) arguments; \
    }

/* The same for an `open` whose mode is optional. */
#define REDIRECT_OPEN(name, parameters, arguments)                                  \
    EXPORT int name parameters                                                      \
    {                                                                               \
        va_list rest;                                                               \
        va_start(rest, flags);                                                      \
        mode_t mode = __OPEN_NEEDS_MODE(flags) ? va_arg(rest, mode_t) : 0;          \
        va_end(rest);                                                               \
        return is_virtual(path) ? open_virtual(path, flags) : NEXT(name) arguments; \
    }

/* Each function has a twin for large files, which on x86-64 differs only in its name. */
#define OPENERS(suffix)                                                                  \
    REDIRECT_OPEN(open##suffix, (const char *path, int flags, ...), (path, flags, mode)) \
    REDIRECT_OPEN(openat##suffix, (int base, const char *path, int flags, ...),          \
                  (base, path, flags, mode))                                             \
    REDIRECT(int, __open##suffix##_2, (const char *path, int flags), (path, flags),      \
             open_virtual(path, flags))                                                  \
    REDIRECT(int, __openat##suffix##_2, (int base, const char *path, int flags),         \
             (base, path, flags), open_virtual(path, flags))                             \
    EXPORT FILE *fopen##suffix(const char *path, const char *mode)                       \
    {                                                                                    \
        if (is_virtual(path))                                                            \
            return fopen_virtual(path, mode);                                            \
        FILE *file = NEXT(fopen##suffix)(path, mode);                                    \
        if (file || errno != ENOENT)                                                     \
            return file;                                                                 \
        return fopen_beside(__builtin_return_address(0), path);                          \
    }

OPENERS()
OPENERS(64)

/* Attributes */

static int stat_virtual(const char *path, void *result, int flags)
{
    struct stat *attributes = result;
    mode_t mode;
    int descriptor = fetch(path, flags & AT_SYMLINK_NOFOLLOW ? LOOKUP_LINK : LOOKUP_FILE, &mode);
    if (descriptor < 0)
        return -1;
    syscall(SYS_fstat, descriptor, attributes);
    attributes->st_mode = mode;
    attributes->st_nlink = 1;
    disguise_device(descriptor, attributes);
    return close(descriptor);
}

static int statx_virtual(const char *path, struct statx *result, int flags)
{
    struct stat attributes;
    if (stat_virtual(path, &attributes, flags) < 0)
        return -1;
    *result = (struct statx){
        .stx_mask = STATX_TYPE | STATX_MODE | STATX_NLINK | STATX_UID | STATX_GID | STATX_SIZE,
        .stx_mode = attributes.st_mode,
        .stx_nlink = attributes.st_nlink,
        .stx_uid = attributes.st_uid,
        .stx_gid = attributes.st_gid,
        .stx_size = attributes.st_size,
        .stx_rdev_major = major(attributes.st_rdev),
        .stx_rdev_minor = minor(attributes.st_rdev),
    };
    return 0;
}

static int access_virtual(const char *path, int wanted)
{
    struct stat attributes;
    if (stat_virtual(path, &attributes, 0) < 0)
        return -1;
    int allowed = (attributes.st_mode & S_IRWXU) >> 6;
    return wanted & ~allowed ? fail(EACCES) : 0;
}

static int disguise(int outcome, int descriptor, void *result)
{
    if (outcome == 0)
        disguise_device(descriptor, result);
    return outcome;
}

/* Programs built with glibc 2.32 or older call the forms that take a version. Later ones hide
 * those from dlsym. */
#define STATS(suffix)                                                                             \
    REDIRECT(int, stat##suffix, (const char *path, struct stat##suffix *result), (path, result),  \
             stat_virtual(path, result, 0))                                                       \
    REDIRECT(int, lstat##suffix, (const char *path, struct stat##suffix *result), (path, result), \
             stat_virtual(path, result, AT_SYMLINK_NOFOLLOW))                                     \
    REDIRECT(int, fstatat##suffix,                                                                \
             (int base, const char *path, struct stat##suffix *result, int flags),                \
             (base, path, result, flags), stat_virtual(path, result, flags))                      \
    EXPORT int fstat##suffix(int descriptor, struct stat##suffix *result)                         \
    {                                                                                             \
        return disguise(NEXT(fstat##suffix)(descriptor, result), descriptor, result);             \
    }                                                                                             \
    EXPORT int __xstat##suffix(int version, const char *path, struct stat##suffix *result)        \
    {                                                                                             \
        return is_virtual(path) ? stat_virtual(path, result, 0)                                   \
                                : syscall(SYS_stat, path, result);                                \
    }                                                                                             \
    EXPORT int __lxstat##suffix(int version, const char *path, struct stat##suffix *result)       \
    {                                                                                             \
        return is_virtual(path) ? stat_virtual(path, result, AT_SYMLINK_NOFOLLOW)                 \
                                : syscall(SYS_lstat, path, result);                               \
    }                                                                                             \
    EXPORT int __fxstat##suffix(int version, int descriptor, struct stat##suffix *result)         \
    {                                                                                             \
        return disguise(syscall(SYS_fstat, descriptor, result), descriptor, result);              \
    }

STATS()
STATS(64)
REDIRECT(int, statx, (int base, const char *path, int flags, unsigned mask, struct statx *result),
         (base, path, flags, mask, result), statx_virtual(path, result, flags))
REDIRECT(int, access, (const char *path, int wanted), (path, wanted), access_virtual(path, wanted))
REDIRECT(int, faccessat, (int base, const char *path, int wanted, int flags),
         (base, path, wanted, flags), access_virtual(path, wanted))

/* Links */

static ssize_t read_link(const char *path, unsigned lookup, char *target, size_t room)
{
    mode_t mode;
    int descriptor = fetch(path, lookup, &mode);
    if (descriptor < 0)
        return -1;
    if (!S_ISLNK(mode))
        return close_and_fail(descriptor, EINVAL);
    ssize_t length = read(descriptor, target, room);
    close(descriptor);
    return length;
}

static char *realpath_virtual(const char *path, char *result)
{
    char resolved[PATH_MAX];
    ssize_t length = read_link(path, LOOKUP_REAL_PATH, resolved, sizeof resolved - 1);
    if (length < 0)
        return NULL;
    resolved[length] = '\0';
    return result ? strcpy(result, resolved) : strdup(resolved);
}

REDIRECT(ssize_t, readlink, (const char *path, char *target, size_t room), (path, target, room),
         read_link(path, LOOKUP_LINK, target, room))
REDIRECT(ssize_t, readlinkat, (int base, const char *path, char *target, size_t room),
         (base, path, target, room), read_link(path, LOOKUP_LINK, target, room))
REDIRECT(ssize_t, __readlink_chk, (const char *path, char *target, size_t room, size_t size),
         (path, target, room, size), read_link(path, LOOKUP_LINK, target, smaller(room, size)))
REDIRECT(char *, __realpath_chk, (const char *path, char *result, size_t size),
         (path, result, size), realpath_virtual(path, result))
REDIRECT(char *, canonicalize_file_name, (const char *path), (path), realpath_virtual(path, NULL))

/* dlsym may find an ancient realpath that refuses a null result. This twin has one version. */
EXPORT char *realpath(const char *path, char *result)
{
    return __realpath_chk(path, result, PATH_MAX);
}

/* Directories */

/* Gives a real DIR whose descriptor is the driver's listing, so that only readdir needs help. */
static DIR *opendir_virtual(const char *path)
{
    mode_t mode;
    int listing = fetch(path, LOOKUP_FILE, &mode);
    if (listing < 0)
        return NULL;
    DIR *directory = opendir(S_ISDIR(mode) ? "/proc" : "/dev/null");
    if (directory)
        dup3(listing, dirfd(directory), O_CLOEXEC);
    close(listing);
    return directory;
}

REDIRECT(DIR *, opendir, (const char *path), (path), opendir_virtual(path))

/* libc's readdir has just found that the descriptor is no directory. */
static void *read_listing(DIR *directory)
{
    /* An entry stays valid while other directories are read. */
    static _Thread_local struct dirent entries[8];
    struct dirent *entry = &entries[dirfd(directory) % LENGTH(entries)];
    return read(dirfd(directory), entry, sizeof *entry) == sizeof *entry ? entry : NULL;
}

#define READDIR(suffix)                                                  \
    EXPORT struct dirent##suffix *readdir##suffix(DIR *directory)        \
    {                                                                    \
        int before = errno;                                              \
        errno = 0;                                                       \
        struct dirent##suffix *entry = NEXT(readdir##suffix)(directory); \
        int error = errno;                                               \
        errno = error && error != ENOTDIR ? error : before;              \
        return error == ENOTDIR ? read_listing(directory) : entry;       \
    }

READDIR()
READDIR(64)
