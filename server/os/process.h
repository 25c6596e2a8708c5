/* A server process's limits, signals and user. */
#pragma once

#include "config/config.h"

#include <uv.h>

/* Opens /dev/null on closed standard descriptors, raises the limit on open files to the hard limit,
 * unblocks every signal, turns SIGPIPE and SIGXFSZ into errors of the write, and gives Jansson and
 * libuv their allocators. */
void process_prepare(void);

/* Sets close-on-exec on all open descriptors except the standard three. A process that has called
 * forks_prepare also closes them in a forked child. Call it before any module is loaded. */
void process_set_cloexec_on_all(void);

/* The exit status of a generation or a front that has run out of memory: sysexits.h's EX_OSERR. */
enum {
    EXIT_OUT_OF_MEMORY = 71
};

struct operator_signals {
    uv_signal_t handles[5];
};

/* uv_signal_start, for a handler that no forked child keeps. */
void process_handle_signal(uv_signal_t *handle, uv_signal_cb callback, int number);

/* TERM, INT, HUP and USR1; and WINCH unless there is a terminal, which sends it when resized. */
void process_watch_signals(struct operator_signals *signals, uv_loop_t *loop, uv_signal_cb callback,
                           bool attached);
void process_ignore_reload_signals(void);
/* TERM and INT as well. Ctrl-C and pkill reach every process, and the supervisor decides. */
void process_ignore_operator_signals(void);
/* Undoes SIG_IGN for the signals that were ignored when the process started, as under nohup. A
 * program that a module runs would inherit it. */
void process_stop_ignoring_signals(void);

static inline bool signal_means_reload(int number) {
    return number == SIGHUP || number == SIGUSR1;
}

/* IOThreads, or its default. */
size_t io_thread_count(const struct config *config);

/* A private process dumps no core, and no other of its user can trace it or read its memory or
 * descriptors. A program that it runs is not private. */
void process_set_private(bool is_private);

/* Switches to the config's user and groups for good. The process can still dump core, and give its
 * threads the config's nice values. */
bool process_switch_user(const struct config *config, struct diagnostics *diag);
/* Likewise, but the process is private afterwards. */
bool process_switch_user_privately(const struct config *config, struct diagnostics *diag);
