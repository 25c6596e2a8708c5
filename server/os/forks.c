/* The handlers of pthread_atfork. system, popen and posix_spawn run none and need none: exec resets
 * signal handlers, and the server's descriptors close on it. */
#include "os/forks.h"

#include "base/fork_copies.h"
#include "base/log.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "base/thread.h"

#include <signal.h>

static _Atomic sighandler_t server_handlers[NSIG];
static _Thread_local sigset_t callers_mask;

static sighandler_t handler_of(int number) {
    struct sigaction action = {0};
    sigaction(number, NULL, &action);
    return action.sa_handler;
}

void forks_claim_signal(int number) {
    server_handlers[number] = handler_of(number);
}

/* Blocks signals until the child has reset its handlers. Otherwise a signal sent right after the
 * fork would run the server's handler in the child. */
static void before_fork(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers_mask);
    fork_copies_before_fork();
    private_fds_before_fork();
}

static void in_parent(void) {
    private_fds_in_parent();
    fork_copies_in_parent();
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
}

static void in_child(void) {
    fork_copies_in_child();
    private_fds_in_child();
    log_write_directly();
    thread_disable_signal_stack();
    for (int number = 1; number < NSIG; number++) {
        if (server_handlers[number] && server_handlers[number] == handler_of(number))
            sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        server_handlers[number] = NULL; /* the child may use libuv's handler for itself */
    }
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
}

void forks_prepare(void) {
    if (pthread_atfork(before_fork, in_parent, in_child) != 0)
        out_of_memory();
}
