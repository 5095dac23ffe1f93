/* Shares SIGSEGV with the program, which sees only its own handler and its own faults. */
#include "pager.h"

/* Its own, since the runtime sets handlers while it builds its kernels, in the courier too. */
static struct lock action_lock = {PTHREAD_MUTEX_INITIALIZER};
static bool is_catching;
static struct sigaction programs_action;

static void pass_on(int number, siginfo_t *details, void *context)
{
    struct sigaction action = programs_action;
    bool was_sent = details->si_code <= 0;
    if (action.sa_handler == SIG_IGN && was_sent)
        return;
    if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN) {
        /* The access is made again, and ends the process. */
        REAL(sigaction)(SIGSEGV, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        if (was_sent)
            raise(SIGSEGV);
        return;
    }
    if (action.sa_flags & SA_RESETHAND)
        programs_action.sa_handler = SIG_DFL;
    if (action.sa_flags & SA_SIGINFO)
        action.sa_sigaction(number, details, context);
    else
        action.sa_handler(number);
}

static void handle(int number, siginfo_t *details, void *context)
{
    int before = errno;
    bool is_served = details->si_code > 0 && serve_fault(details->si_addr);
    errno = before;
    if (!is_served)
        pass_on(number, details, context);
}

/* The program's handler runs within ours, on its own stack, and may touch managed memory too. */
static void install(void)
{
    struct sigaction action = programs_action;
    action.sa_sigaction = handle;
    action.sa_flags = (action.sa_flags & (SA_ONSTACK | SA_RESTART)) | SA_SIGINFO | SA_NODEFER;
    sigdelset(&action.sa_mask, SIGSEGV);
    REAL(sigaction)(SIGSEGV, &action, NULL);
}

void catch_faults(void)
{
    take_lock(&action_lock);
    if (!is_catching) {
        REAL(sigaction)(SIGSEGV, NULL, &programs_action);
        install();
    }
    is_catching = true;
    release_lock(&action_lock);
}

/* A fault while SIGSEGV is blocked ends the process. */
static const sigset_t *without_faults(const sigset_t *set, sigset_t *copy)
{
    if (!set || chosen_policy() != MIRROR)
        return set;
    *copy = *set;
    sigdelset(copy, SIGSEGV);
    return copy;
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *previous)
{
    struct sigaction wanted;
    if (action) {
        wanted = *action;
        without_faults(&action->sa_mask, &wanted.sa_mask);
    }
    if (number != SIGSEGV)
        return REAL(sigaction)(number, action ? &wanted : NULL, previous);
    take_lock(&action_lock);
    struct sigaction before = programs_action;
    if (!is_catching) {
        REAL(sigaction)(SIGSEGV, action ? &wanted : NULL, &before);
    } else if (action) {
        programs_action = wanted;
        install();
    }
    release_lock(&action_lock);
    if (previous)
        *previous = before;
    return 0;
}

static sighandler_t set_fault_handler(sighandler_t handler, int flags)
{
    struct sigaction previous;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, &previous);
    return previous.sa_handler;
}

EXPORT sighandler_t signal(int number, sighandler_t handler)
{
    return number == SIGSEGV ? set_fault_handler(handler, SA_RESTART)
                             : REAL(signal)(number, handler);
}

/* What `signal` is in strict ISO C. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return number == SIGSEGV ? set_fault_handler(handler, SA_RESETHAND | SA_NODEFER)
                             : REAL(__sysv_signal)(number, handler);
}

EXPORT int sigprocmask(int how, const sigset_t *set, sigset_t *previous)
{
    sigset_t copy;
    return REAL(sigprocmask)(how, how == SIG_UNBLOCK ? set : without_faults(set, &copy), previous);
}

EXPORT int pthread_sigmask(int how, const sigset_t *set, sigset_t *previous)
{
    sigset_t copy;
    return REAL(pthread_sigmask)(how, how == SIG_UNBLOCK ? set : without_faults(set, &copy),
                                 previous);
}

/* A forked child often resets its handlers, and the lock's holder may not have come along. */
static void reset_lock(void)
{
    pthread_mutex_init(&action_lock.mutex, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_lock);
}
