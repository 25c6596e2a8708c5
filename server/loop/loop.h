/* A libuv loop with a mailbox, deferred work and a periodic sweep. The front has several, and a
 * generation has one for each channel. Only its thread may use it, unless a comment says
 * otherwise. */
#pragma once

#include "base/list.h"
#include "loop/busy_meter.h"

#include <pthread.h>
#include <stdatomic.h>
#include <uv.h>

/* Work for a loop. It is in at most one queue, and there at most once. */
struct callback {
    struct list link;
    void (*run)(struct callback *callback);
};

static inline void callback_init(struct callback *callback, void (*run)(struct callback *)) {
    list_init(&callback->link);
    callback->run = run;
}

struct loop;

enum loop_wait {
    WAIT_DECLINED,
    WAIT_WOKEN,      /* by something of its own, so libuv has nothing to do */
    WAIT_NEEDS_POLL, /* libuv has an event, or the time is up */
};

struct loop_ops {
    const char *thread_name;
    /* Takes a turn, before each poll or wait. Returns whether that may block. */
    bool (*before_poll)(struct loop *loop);
    /* Called once a period, just after a poll, so that nothing is taken for late that had arrived
     * by `now_ms`. */
    void (*sweep)(struct loop *loop, int64_t now_ms);
    /* Waits in place of libuv's poll, for that long at most or with -1 for ever. */
    enum loop_wait (*wait)(struct loop *loop, int timeout_ms);
};

struct loop {
    const struct loop_ops *ops;
    unsigned number; /* in its thread's name */
    pthread_t thread;
    bool has_thread;
    bool is_on_thread; /* and not stepped by a test, which must never wait */

    uv_loop_t uv;
    uv_prepare_t before_poll;
    uv_idle_t stay_awake;
    uv_timer_t sweep_timer;
    uv_check_t after_poll;
    int64_t now_us; /* when the current event was noticed */
    int64_t sweep_due_ms;
    struct list deferred;
    struct busy_meter busy_meter;

    /* Any thread. */
    _Atomic int64_t swept_ms;
    uv_async_t wake;
    pthread_mutex_t mail_lock; /* guards these two */
    struct list mailbox, delivering;
};

static inline int64_t loop_now_ms(const struct loop *loop) {
    return loop->now_us / 1000;
}

/* For the thread that makes the loop. The first two return 0 or -errno. After loop_init succeeds,
 * call loop_free, which waits for the thread and closes the handles that are left. */
int loop_init(struct loop *loop, const struct loop_ops *ops, unsigned number);
int loop_start(struct loop *loop);
void loop_free(struct loop *loop);

/* Ends the thread after this turn. */
void loop_stop(struct loop *loop);
void loop_set_sweep_period(struct loop *loop, int64_t period_ms);

/* Has loop_run_deferred call it. list_remove takes it back. */
static inline void loop_defer(struct loop *loop, struct callback *callback) {
    if (list_empty(&callback->link))
        list_append(&loop->deferred, &callback->link);
}

void loop_run_deferred(struct loop *loop);

/* Any thread. Has the loop call it. */
void loop_post(struct loop *loop, struct callback *callback);
/* Takes a posted callback back, unless it has run. */
void loop_unpost(struct loop *loop, struct callback *callback);
