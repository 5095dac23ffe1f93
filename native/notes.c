/* Passes on what the checker, or wavetank's own client, has to tell the driver in a checked run. */
#include "shim.h"

EXPORT void wavetank_note(uint32_t note, uintptr_t address, size_t size, void *payload, size_t length)
{
    int before = errno;
    if (status)
        call_in_session(&(struct call){
            .request = {.kind = KIND_NOTE, .command = note, .address = address, .size = size},
            .payload = payload,
            .sent_size = length});
    errno = before;
}
