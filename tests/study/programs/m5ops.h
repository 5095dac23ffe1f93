/* gem5's m5ops in both of their forms, as a program gets them from linking gem5's library. */
#pragma once

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#ifdef __cplusplus
extern "C" {
#endif

__attribute__((used)) void *m5_mem;

#ifdef __HIP_DEVICE_COMPILE__
#define BODIES(name, number)
#else
#define BODIES(name, number)                                                        \
    __asm__(".pushsection .text\n" #name ": .byte 0x0f, 0x04\n .word " #number "\n" \
            " ret\n" #name "_addr: mov m5_mem(%rip), %r11\n mov $" #number ", %rax\n" \
            " shl $8, %rax\n mov 0(%r11, %rax, 1), %rax\n ret\n.popsection");
#endif
#define M5OP(name, number, ...) \
    uint64_t name(__VA_ARGS__), name##_addr(__VA_ARGS__); BODIES(name, number)

M5OP(m5_exit, 0x21, uint64_t delay)
M5OP(m5_fail, 0x22, uint64_t delay, uint64_t code)
M5OP(m5_sum, 0x23, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned)
M5OP(m5_reset_stats, 0x40, uint64_t delay, uint64_t period)
M5OP(m5_dump_stats, 0x41, uint64_t delay, uint64_t period)
M5OP(m5_checkpoint, 0x43, uint64_t delay, uint64_t period)
M5OP(m5_switch_cpu, 0x52, void)
M5OP(m5_panic, 0x54, void)
M5OP(m5_work_begin, 0x5a, uint64_t work, uint64_t thread)
M5OP(m5_work_end, 0x5b, uint64_t work, uint64_t thread)

/* Only wavetank may answer this, so it is never tried elsewhere. */
static void map_m5_mem_from(const char *path, off_t offset)
{
    int file = getenv("WAVETANK_SOCKET") ? open(path, O_RDWR | O_SYNC) : -1;
    m5_mem = mmap(NULL, 0x10000, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    if (m5_mem == MAP_FAILED)
        exit(1);
}

#define map_m5_mem() map_m5_mem_from("/dev/mem", 0xFFFF0000)

#ifdef __cplusplus
}
#endif
