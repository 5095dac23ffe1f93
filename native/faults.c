/* Gives the shim the first look at SIGILL and SIGSEGV, and passes on those that are not its own.
 *
 * Once a signal is claimed, the program's action for it is only noted, and is what it reads back. */
#include "shim.h"

#include <pthread.h>
#include <sys/mman.h>

/* In the processor's code for a page fault. */
#define INSTRUCTION_FETCH 16

static struct {
    atomic_bool claimed;
    struct sigaction program;
} signals[SIGSEGV + 1];

static bool is_claimed(int number)
{
    return (size_t)number < LENGTH(signals) && signals[number].claimed;
}

static bool is_function(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* While a checkpoint is made or restored, the driver must hear of the host's first access to each
 * part of device memory. */
static bool open_device_memory(void *address, const greg_t *registers)
{
    struct extent extent;
    struct call call = {
        .request = {KIND_FAULT, .address = (uintptr_t)address},
        .payload = &extent,
        .received_size = sizeof extent,
    };
    return status && status->guards_memory && !(registers[REG_ERR] & INSTRUCTION_FETCH) &&
           call_in_session(&call) == 0 &&
           mprotect((void *)extent.address, extent.size, PROT_READ | PROT_WRITE) == 0;
}

static void pass_on(int number, siginfo_t *info, void *context)
{
    struct sigaction action = signals[number].program, usual = {.sa_handler = SIG_DFL};
    bool was_sent = info->si_code <= 0;
    if (is_function(&action)) {
        if (action.sa_flags & SA_RESETHAND)
            sigaction(number, &usual, NULL);
        if (action.sa_flags & SA_SIGINFO)
            action.sa_sigaction(number, info, context);
        else
            action.sa_handler(number);
    } else if (action.sa_handler == SIG_DFL || !was_sent) {
        /* A fault comes again by itself. */
        NEXT(sigaction)(number, &usual, NULL);
        if (was_sent)
            raise(number);
    }
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    int before = errno;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    bool is_ours = false;
    if (number == SIGILL && info->si_code > 0)
        is_ours = serve_m5_instruction(registers);
    else if (number == SIGSEGV && info->si_code == SEGV_ACCERR)
        is_ours = serve_m5_load(info->si_addr, registers) ||
                  open_device_memory(info->si_addr, registers);
    errno = before;
    if (!is_ours)
        pass_on(number, info, context);
}

/* The program's handler is called from ours, so ours gets its mask and its stack. */
static int install(int number)
{
    struct sigaction action = signals[number].program;
    if (!is_function(&action))
        action.sa_flags = SA_ONSTACK | SA_RESTART;
    action.sa_flags = (action.sa_flags | SA_SIGINFO) & ~SA_RESETHAND;
    action.sa_sigaction = on_fault;
    return NEXT(sigaction)(number, &action, NULL);
}

void claim_signal(int number)
{
    if (signals[number].claimed)
        return;
    NEXT(sigaction)(number, NULL, &signals[number].program);
    signals[number].claimed = true;
    install(number);
    sigset_t just_this;
    sigemptyset(&just_this);
    sigaddset(&just_this, number);
    if (number == SIGSEGV)
        pthread_sigmask(SIG_UNBLOCK, &just_this, NULL);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *earlier)
{
    if (!is_claimed(number))
        return NEXT(sigaction)(number, action, earlier);
    struct sigaction replaced = signals[number].program;
    if (action)
        signals[number].program = *action;
    if (earlier)
        *earlier = replaced;
    return action ? install(number) : 0;
}

static sighandler_t replace_handler(int number, sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, earlier;
    return sigaction(number, &action, &earlier) < 0 ? SIG_ERR : earlier.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return is_claimed(number) ? replace_handler(number, handler, SA_RESTART)
                              : NEXT(signal)(number, handler);
}

/* This is `signal` in strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return is_claimed(number) ? replace_handler(number, handler, SA_RESETHAND | SA_NODEFER)
                              : NEXT(__sysv_signal)(number, handler);
}

/* The runtime's threads block every signal, and a fault that is blocked kills the process. */
#define KEEP_FAULTS_OPEN(name)                                          \
    EXPORT int name(int how, const sigset_t *wanted, sigset_t *earlier) \
    {                                                                   \
        if (!wanted || how == SIG_UNBLOCK || !is_claimed(SIGSEGV))      \
            return NEXT(name)(how, wanted, earlier);                    \
        sigset_t allowed = *wanted;                                     \
        sigdelset(&allowed, SIGSEGV);                                   \
        return NEXT(name)(how, &allowed, earlier);                      \
    }

KEEP_FAULTS_OPEN(pthread_sigmask)
KEEP_FAULTS_OPEN(sigprocmask)

/* These may be called first from a signal handler, where dlsym is not safe. */
__attribute__((constructor)) static void find_hidden_functions(void)
{
    sigaction(SIGINT, NULL, NULL);
    pthread_sigmask(SIG_BLOCK, NULL, NULL);
    sigprocmask(SIG_BLOCK, NULL, NULL);
}
