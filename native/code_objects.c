/* Shows the driver each code object whole. What is loaded onto a GPU lacks the line table. */
#include "shim.h"

static struct code_readers runtime;

static void show(struct call call)
{
    int before = errno;
    call.request.kind = KIND_CODE;
    if (status && status->wants_code)
        call_in_session(&call);
    errno = before;
}

/* wavetank's own client, which has no ROCr, calls this too. */
EXPORT void wavetank_note_code(const void *content, size_t size)
{
    show((struct call){.request = {.address = (uintptr_t)content, .size = size}});
}

static int read_file(int file, void *reader)
{
    int error = runtime.from_file(file, reader);
    if (!error)
        show((struct call){.sent_descriptor = &file});
    return error;
}

static int read_memory(const void *content, size_t size, void *reader)
{
    int error = runtime.from_memory(content, size, reader);
    if (!error)
        wavetank_note_code(content, size);
    return error;
}

void watch_code_objects(struct code_readers *entries)
{
    if (entries->from_file != read_file)
        runtime = *entries;
    *entries = (struct code_readers){read_file, read_memory};
}
