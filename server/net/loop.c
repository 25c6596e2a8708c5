/* The mailbox, the batch of tasks, and the coarse timer that stands in for every connection's. */
#include "net/loop.h"

#include "base/clock.h"
#include "base/must.h"
#include "base/private_fds.h"
#include "base/thread.h"
#include "net/acceptor.h"
#include "net/connection.h"
#include "net/deadline.h"
#include "net/exchange.h"
#include "net/handover.h"
#include "net/session.h"
#include "net/stream.h"

#include <stdlib.h>

enum {
    MAX_BATCH = 64
};

static void submit_batch(struct loop *loop, bool gives_way) {
    if (loop->batch_size == 0)
        return;
    loop->batch_size = 0;
    executor_submit_batch(loop->batch_executor, &loop->batch, gives_way);
}

void loop_flush(struct loop *loop) {
    submit_batch(loop, false);
}

void loop_submit(struct loop *loop, struct executor *executor, struct task *task) {
    if (executor != loop->batch_executor || loop->batch_size == MAX_BATCH)
        loop_flush(loop);
    loop->batch_executor = executor;
    loop->batch_size++;
    task->submitted_us = loop->now_us;
    list_append(&loop->batch, &task->link);
}

static void on_after_poll(uv_check_t *handle) {
    struct loop *loop = handle->data;
    sessions_flush(loop);
    busy_meter_update(&loop->busy_meter, loop->requests, loop->now_us);
    /* A loop that yields stays awake, so no client's request has to pay for waking it. */
    submit_batch(loop, loop->busy_meter.is_busy && loop->batch_size > 1);
}

void loop_wake(struct loop *loop) {
    /* The lock is a fence. uv_async_send has none before it decides that a wake-up is pending. */
    pthread_mutex_lock(&loop->mail_lock);
    if (!loop->ending)
        uv_async_send(&loop->wake);
    pthread_mutex_unlock(&loop->mail_lock);
}

void loop_post(struct loop *loop, struct list *mail) {
    pthread_mutex_lock(&loop->mail_lock);
    bool first = list_empty(&loop->mailbox);
    list_append(&loop->mailbox, mail);
    pthread_mutex_unlock(&loop->mail_lock);
    if (first)
        uv_async_send(&loop->wake);
}

static void close_handles(struct loop *loop) {
    if (loop->index == 0)
        acceptor_close(loop->network->acceptor);
    if (loop->relay_room.data)
        uv_close((uv_handle_t *)&loop->relay_room, NULL);
    uv_close((uv_handle_t *)&loop->sweep, NULL);
    uv_close((uv_handle_t *)&loop->after_poll, NULL);
    uv_close((uv_handle_t *)&loop->wake, NULL);
}

static void enforce_deadlines(struct loop *loop) {
    list_each (link, &loop->connections) {
        deadline_enforce(container_of(link, struct connection, link));
    }
}

static void on_wake(uv_async_t *handle) {
    struct loop *loop = handle->data;
    struct list mail, notified;
    list_init(&mail);
    list_init(&notified);
    pthread_mutex_lock(&loop->mail_lock);
    list_splice(&mail, &loop->mailbox);
    list_splice(&notified, &loop->notified);
    bool ending = loop->ending;
    pthread_mutex_unlock(&loop->mail_lock);

    loop->now_us = clock_us();
    enum network_mode mode = loop->network->mode;
    bool asks_to_give_up = loop->network->asks_to_give_up;
    if (mode != loop->mode || asks_to_give_up != loop->asks_to_give_up) {
        if (mode == MODE_CUTTING && loop->mode != MODE_CUTTING)
            streams_log_unfinished(loop);
        loop->mode = mode;
        loop->asks_to_give_up = asks_to_give_up;
        enforce_deadlines(loop); /* or reloads that outpace the sweep would suspend all timeouts */
        list_each (link, &loop->connections) {
            connection_obey_mode(container_of(link, struct connection, link));
        }
    }
    list_each (link, &mail) {
        connection_arrive(container_of(list_remove(link), struct connection, mail));
    }
    list_each (link, &notified) {
        stream_review(container_of(list_remove(link), struct stream, mail));
    }
    if (loop->index == 0)
        acceptor_review(loop->network->acceptor);
    if (ending)
        close_handles(loop);
}

static void on_sweep(uv_timer_t *handle) {
    struct loop *loop = handle->data;
    loop->now_us = clock_us();
    enforce_deadlines(loop);
    handover_retry(loop);
    sessions_flush(loop);
    loop_flush(loop);
    busy_meter_update(&loop->busy_meter, loop->requests, loop->now_us);
    loop->swept_ms = loop->now_us / 1000;
    exchanges_trim(loop, 256);
    if (loop->index == 0)
        acceptor_review(loop->network->acceptor);
}

/* libuv has a function only for the first of these. */
static void visit_descriptors(const uv_loop_t *uv, void (*visit)(int fd)) {
    visit(uv_backend_fd(uv));
    visit(uv->async_io_watcher.fd);
    visit(uv->signal_pipefd[0]);
    visit(uv->signal_pipefd[1]);
}

int loop_init(struct loop *loop, struct network *network, size_t index) {
    *loop =
        (struct loop){.network = network, .index = index, .mail_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&loop->connections);
    list_init(&loop->batch);
    list_init(&loop->moving);
    list_init(&loop->mailbox);
    list_init(&loop->streams);
    list_init(&loop->due_sessions);
    list_init(&loop->notified);
    private_fds_begin();
    int error = uv_loop_init(&loop->uv);
    if (!error)
        visit_descriptors(&loop->uv, private_fd_add);
    private_fds_end();
    if (error)
        return error;
    error = uv_async_init(&loop->uv, &loop->wake, on_wake);
    if (error) {
        visit_descriptors(&loop->uv, private_fd_remove);
        uv_loop_close(&loop->uv);
        return error;
    }
    loop->read_memory = must(malloc(READ_BYTES + PLAIN_BYTES));
    loop->plain_memory = loop->read_memory + READ_BYTES;
    uv_timer_init(&loop->uv, &loop->sweep);
    uv_check_init(&loop->uv, &loop->after_poll);
    loop->wake.data = loop->sweep.data = loop->after_poll.data = loop;
    uint64_t period_ms = (uint64_t)deadline_period_ms(network->config);
    uv_timer_start(&loop->sweep, on_sweep, period_ms, period_ms);
    uv_check_start(&loop->after_poll, on_after_poll);
    return 0;
}

static void *run(void *argument) {
    struct loop *loop = argument;
    thread_begin("io", (unsigned)loop->index + 1);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    return NULL;
}

int loop_start(struct loop *loop) {
    int relay = loop->network->inputs.relay_send;
    int error = relay >= 0 ? uv_poll_init(&loop->uv, &loop->relay_room, relay) : 0;
    if (error)
        return error;
    loop->relay_room.data = relay >= 0 ? loop : NULL;
    error = pthread_create(&loop->thread, NULL, run, loop);
    loop->has_thread = error == 0;
    return -error;
}

void loop_end(struct loop *loop) {
    if (!loop->has_thread) {
        close_handles(loop);
        uv_run(&loop->uv, UV_RUN_DEFAULT);
        return;
    }
    pthread_mutex_lock(&loop->mail_lock);
    loop->ending = true;
    uv_async_send(&loop->wake);
    pthread_mutex_unlock(&loop->mail_lock);
    pthread_join(loop->thread, NULL);
}

void loop_free(struct loop *loop) {
    visit_descriptors(&loop->uv, private_fd_remove);
    uv_loop_close(&loop->uv);
    exchanges_trim(loop, 0);
    free(loop->read_memory);
    pthread_mutex_destroy(&loop->mail_lock);
}
