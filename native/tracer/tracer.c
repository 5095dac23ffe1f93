/* The tracer is preloaded before the shim, in traced runs only. It has every function of HIP and
 * HSA, and tells the shim when a thread enters and leaves one.
 *
 * No function is written out. setup.py makes a stub for each name in traced_functions.txt, and all
 * stubs lead to one function, which passes on whatever arguments x86-64 can have given it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "tracer.h"

struct function {
    void *_Atomic real;
    const char *name;
    uint64_t number;
};

/* Twice what any of the functions takes on the stack. */
struct stack_arguments {
    uint64_t words[16];
};
struct result {
    uint64_t first, second;
};
#define PARAMETERS                                                                          \
    uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f, double w, double x, \
        double y, double z, struct stack_arguments rest

/* A stub leaves its function here. */
_Thread_local __attribute__((tls_model("initial-exec"))) struct function *called_function;

extern const char __start_traced[], __stop_traced[];

__attribute__((constructor)) static void begin(void)
{
    wavetank_begin_tracing(__start_traced, __stop_traced);
}

static void find(struct function *function)
{
    begin(); /* another library's constructor may come before ours */
    void *real = dlsym(RTLD_NEXT, function->name);
    if (!real && !(real = wavetank_find_function(function->name))) {
        fprintf(stderr, "wavetank: the program calls %s, which its ROCm lacks\n", function->name);
        _Exit(127); /* as the dynamic loader does */
    }
    function->real = real;
}

__attribute__((section("traced"))) struct result traced_call(PARAMETERS)
{
    struct function *function = called_function;
    struct traced_call call;
    if (!function->real)
        find(function);
    struct result (*real)(PARAMETERS) = function->real;
    wavetank_enter(&call, function->number, a, __builtin_return_address(0));
    struct result result = real(a, b, c, d, e, f, w, x, y, z, rest);
    wavetank_leave(&call, result.first);
    return result;
}

__asm__(".macro stub name, number\n"
        "    .pushsection .rodata\n"
        "1:  .asciz \"\\name\"\n"
        "    .section .data\n"
        "    .balign 8\n"
        "2:  .quad 0, 1b, \\number\n"
        "    .text\n"
        "    .globl \\name\n"
        "    .type \\name, @function\n"
        "\\name:\n"
        "    lea 2b(%rip), %r11\n"
        "    mov called_function@gottpoff(%rip), %r10\n"
        "    mov %r11, %fs:(%r10)\n"
        "    jmp traced_call\n"
        "    .popsection\n"
        ".endm\n"
#include "stubs.h"
);
