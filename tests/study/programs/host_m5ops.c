/* m5ops beside the program's own signals. The argument says how it ends. */
#include "m5ops.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void leave(int number)
{
    _exit(number);
}

int main(int count, char **arguments)
{
    const char *ending = arguments[count - 1];
    if (strstr(ending, "caught")) {
        signal(SIGILL, leave);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = leave}, NULL);
    }
    printf("%d", (int)m5_sum(1, 2, 3, 4, 5, 6));
    map_m5_mem();
    printf(" %d", (int)m5_sum_addr(10, 20, 30, 40, 50, 60));
    map_m5_mem_from("/dev/gem5_bridge", 0);
    printf(" %d\n", (int)m5_sum_addr(1, 1, 1, 1, 1, 1));
    if (!strcmp(ending, "exit"))
        m5_exit(0);
    if (!strcmp(ending, "fail"))
        m5_fail_addr(0, 7);
    fflush(stdout);
    if (!strcmp(ending, "panic"))
        m5_panic();
    if (strstr(ending, "illegal"))
        __builtin_trap();
    if (strstr(ending, "sent"))
        raise(SIGILL);
    if (strstr(ending, "wild"))
        *(volatile int *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
    return 99;
}
