/* Ties the mailbox, the deferred work and the sweep to libuv's phases. */
#include "loop/loop.h"

#include "base/clock.h"
#include "base/private_fds.h"
#include "base/thread.h"
#include "base/uv_loop.h"

/* ---- A turn ---- */

/* An active idle handle keeps libuv's poll from waiting. */
static void do_nothing(uv_idle_t *handle) {
    (void)handle;
}

void loop_run_deferred(struct loop *loop) {
    while (!list_empty(&loop->deferred)) {
        struct callback *callback =
            container_of(list_remove_first(&loop->deferred), struct callback, link);
        callback->run(callback);
    }
}

/* The timeout is 0 while libuv has a timer due, or has yet to tell its epoll of a change. */
static enum loop_wait wait_for_events(struct loop *loop) {
    uv_idle_stop(&loop->stay_awake);
    if (!loop->is_on_thread)
        return WAIT_DECLINED;
    uv_update_time(&loop->uv);
    int timeout_ms = uv_backend_timeout(&loop->uv);
    return timeout_ms == 0 ? WAIT_NEEDS_POLL : loop->ops->wait(loop, timeout_ms);
}

static void on_before_poll(uv_prepare_t *handle) {
    struct loop *loop = container_of(handle, struct loop, before_poll);
    enum loop_wait outcome = WAIT_WOKEN;
    while (outcome == WAIT_WOKEN) {
        loop->now_us = clock_us();
        bool may_wait =
            loop->ops->before_poll(loop) && list_empty(&loop->deferred) && !loop->sweep_due_ms;
        outcome = may_wait ? wait_for_events(loop) : WAIT_NEEDS_POLL;
    }
    if (outcome == WAIT_NEEDS_POLL)
        uv_idle_start(&loop->stay_awake, do_nothing);
}

static void on_after_poll(uv_check_t *handle) {
    struct loop *loop = container_of(handle, struct loop, after_poll);
    int64_t due_ms = loop->sweep_due_ms;
    uv_check_stop(handle);
    loop->sweep_due_ms = 0;
    loop->now_us = clock_us();
    loop->ops->sweep(loop, due_ms);
    loop->swept_ms = loop_now_ms(loop);
}

static void on_sweep_timer(uv_timer_t *handle) {
    struct loop *loop = container_of(handle, struct loop, sweep_timer);
    loop->sweep_due_ms = clock_ms();
    uv_check_start(&loop->after_poll, on_after_poll);
}

void loop_set_sweep_period(struct loop *loop, int64_t period_ms) {
    if (uv_timer_get_repeat(&loop->sweep_timer) != (uint64_t)period_ms)
        uv_timer_start(&loop->sweep_timer, on_sweep_timer, (uint64_t)period_ms,
                       (uint64_t)period_ms);
}

/* ---- The mailbox ---- */

/* The wake-up is sent under the lock, since the callback may end the loop. */
void loop_post(struct loop *loop, struct callback *callback) {
    pthread_mutex_lock(&loop->mail_lock);
    if (list_empty(&callback->link)) {
        if (list_empty(&loop->mailbox))
            uv_async_send(&loop->wake);
        list_append(&loop->mailbox, &callback->link);
    }
    pthread_mutex_unlock(&loop->mail_lock);
}

void loop_unpost(struct loop *loop, struct callback *callback) {
    pthread_mutex_lock(&loop->mail_lock);
    list_remove(&callback->link);
    pthread_mutex_unlock(&loop->mail_lock);
}

static void on_wake(uv_async_t *handle) {
    struct loop *loop = container_of(handle, struct loop, wake);
    loop->now_us = clock_us();
    pthread_mutex_lock(&loop->mail_lock);
    list_splice(&loop->delivering, &loop->mailbox);
    while (!list_empty(&loop->delivering)) {
        struct callback *callback =
            container_of(list_remove_first(&loop->delivering), struct callback, link);
        pthread_mutex_unlock(&loop->mail_lock);
        callback->run(callback);
        pthread_mutex_lock(&loop->mail_lock);
    }
    pthread_mutex_unlock(&loop->mail_lock);
}

/* ---- Its life ---- */

/* libuv has a function only for the first of these. */
static void visit_descriptors(const uv_loop_t *uv, void (*visit)(int fd)) {
    visit(uv_backend_fd(uv));
    visit(uv->async_io_watcher.fd);
    visit(uv->signal_pipefd[0]);
    visit(uv->signal_pipefd[1]);
}

int loop_init(struct loop *loop, const struct loop_ops *ops, unsigned number) {
    *loop = (struct loop){.ops = ops,
                          .number = number,
                          .now_us = clock_us(),
                          .swept_ms = clock_ms(),
                          .mail_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&loop->deferred);
    list_init(&loop->mailbox);
    list_init(&loop->delivering);
    private_fds_begin();
    int error = uv_loop_init(&loop->uv);
    if (!error)
        visit_descriptors(&loop->uv, private_fd_add);
    private_fds_end();
    if (error)
        return error;
    uv_prepare_init(&loop->uv, &loop->before_poll);
    uv_idle_init(&loop->uv, &loop->stay_awake);
    uv_timer_init(&loop->uv, &loop->sweep_timer);
    uv_check_init(&loop->uv, &loop->after_poll);
    uv_prepare_start(&loop->before_poll, on_before_poll);
    loop_set_sweep_period(loop, tick_period_ms(INT64_MAX));
    error = uv_async_init(&loop->uv, &loop->wake, on_wake);
    if (error)
        loop_free(loop);
    return error;
}

static void *run(void *argument) {
    struct loop *loop = argument;
    thread_begin(loop->ops->thread_name, loop->number);
    loop->is_on_thread = true;
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    return NULL;
}

int loop_start(struct loop *loop) {
    int error = pthread_create(&loop->thread, NULL, run, loop);
    loop->has_thread = error == 0;
    return -error;
}

void loop_stop(struct loop *loop) {
    uv_prepare_stop(&loop->before_poll);
    uv_check_stop(&loop->after_poll);
    uv_stop(&loop->uv);
}

void loop_free(struct loop *loop) {
    if (loop->has_thread)
        pthread_join(loop->thread, NULL);
    visit_descriptors(&loop->uv, private_fd_remove);
    close_loop(&loop->uv);
    pthread_mutex_destroy(&loop->mail_lock);
}
