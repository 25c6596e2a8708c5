/* A turn reads all that the front has sent, and submits the new requests at once, so that they cost
 * one wake-up. */
#include "dispatch/dispatcher.h"

#include "base/clock.h"
#include "dispatch/call.h"
#include "dispatch/inbound.h"
#include "dispatch/reply.h"
#include "dispatch/stream.h"
#include "dispatch/submit.h"

#include <stdlib.h>

enum {
    SPARE_CALLS = 256,
    /* A worker's last response wakes nobody, so the end of a drain is found by looking. */
    DRAINING_SWEEP_MS = 5,
    FEW_CALLS = 64,
};

static struct dispatcher *dispatcher_of(struct loop *loop) {
    return container_of(loop, struct dispatcher, loop);
}

static struct call *call_at(struct list *link) {
    return container_of(link, struct call, link);
}

/* ---- The end of its work ---- */

static void schedule_all(struct dispatcher *dispatcher) {
    list_each (link, &dispatcher->calls) {
        call_schedule(call_at(link));
    }
}

static void retire(struct dispatcher *dispatcher) {
    dispatcher->is_retired = true;
    schedule_all(dispatcher);
}

/* The front then reads what is in the ring, and takes back or fails all that is unanswered. */
static void shut(struct dispatcher *dispatcher) {
    if (atomic_exchange(&dispatcher->is_closed, true))
        return;
    shutdown(dispatcher->channel.files.socket, SHUT_RDWR);
    uv_poll_stop(&dispatcher->hangup);
    retire(dispatcher);
    list_each (link, &dispatcher->calls) {
        call_cancel(call_at(link));
    }
}

static void on_hangup(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    shut(container_of(poll, struct dispatcher, hangup));
}

static void obey_mode(struct callback *callback) {
    struct dispatcher *dispatcher = container_of(callback, struct dispatcher, obey_mode);
    schedule_all(dispatcher);
    if (dispatcher->dispatch->has_crashed)
        retire(dispatcher);
    if (dispatcher->dispatch->mode < DISPATCH_CUTTING)
        return;
    streams_log_unfinished(dispatcher);
    board_of(&dispatcher->channel)->is_cut = true;
    shut(dispatcher);
}

static void abandon_unless_paced(struct dispatcher *dispatcher) {
    list_each (link, &dispatcher->calls) {
        struct call *call = call_at(link);
        if (call->stage == CALL_SUBMITTED && !call->is_cancelled && !call->request.is_paced &&
            reply_abandon(dispatcher, call->name))
            call_cancel(call);
    }
}

/* ---- Turns and sweeps ---- */

/* The channel's epoll watches libuv's too, so a request costs one call to wake. */
static enum loop_wait wait_for_events(struct loop *loop, int timeout_ms) {
    return channel_wait(&dispatcher_of(loop)->channel, timeout_ms) ? WAIT_WOKEN : WAIT_NEEDS_POLL;
}

static void receive(struct dispatcher *dispatcher) {
    channel_stay_awake(&dispatcher->channel);
    if (!dispatcher->is_closed && !dispatcher->dispatch->is_held &&
        channel_poll(&dispatcher->channel)) {
        /* After the poll: the file cache trusts any look that is later than a request's time. */
        dispatcher->loop.now_us = clock_us();
        for (struct message message; channel_next(&dispatcher->channel, &message);) {
            if (message.type == MESSAGE_RETIRE)
                retire(dispatcher);
            else
                dispatcher_take(dispatcher, &message);
        }
    }
    if (dispatcher->channel.is_damaged)
        shut(dispatcher);
}

/* A call that finds the ring full goes last, so that a large response holds up no other for long.
 */
static void review_calls(struct dispatcher *dispatcher) {
    while (!list_empty(&dispatcher->due)) {
        struct call *call = container_of(list_remove_first(&dispatcher->due), struct call, due);
        if (!call_review(call)) {
            call_schedule(call);
            return;
        }
    }
}

static bool has_few_calls(const struct dispatcher *dispatcher) {
    size_t count = 0;
    for (const struct list *link = dispatcher->calls.next; link != &dispatcher->calls;
         link = link->next)
        if (++count > FEW_CALLS)
            return false;
    return true;
}

static void watch_drain(struct dispatcher *dispatcher) {
    struct dispatch *dispatch = dispatcher->dispatch;
    bool is_drained = list_empty(&dispatcher->calls);
    bool is_nearly = !is_drained && has_few_calls(dispatcher);
    loop_set_sweep_period(&dispatcher->loop,
                          is_nearly
                              ? DRAINING_SWEEP_MS
                              : tick_period_ms(dispatch->site->config->connections.timeout_ms));
    if (atomic_exchange(&dispatcher->is_drained, is_drained) != is_drained)
        dispatch->notify(dispatch);
}

static bool before_poll(struct loop *loop) {
    struct dispatcher *dispatcher = dispatcher_of(loop);
    calls_take_back(dispatcher);
    receive(dispatcher);
    busy_meter_update(&loop->busy_meter, dispatcher->requests, loop->now_us);
    /* A thread that yields stays awake, so no request has to pay for waking it. */
    calls_submit_batch(dispatcher, loop->busy_meter.is_busy && dispatcher->batch_size > 1);
    review_calls(dispatcher);

    if (dispatcher->is_retired) {
        calls_take_back(dispatcher);
        watch_drain(dispatcher);
    }
    return dispatcher->is_closed || channel_prepare_to_sleep(&dispatcher->channel);
}

static void sweep(struct loop *loop, int64_t now_ms) {
    struct dispatcher *dispatcher = dispatcher_of(loop);
    calls_take_back(dispatcher);
    calls_trim(dispatcher, SPARE_CALLS);
    area_trim(&dispatcher->channel.own_area, now_ms);
    streams_sweep(dispatcher, now_ms);
    if (dispatcher->dispatch->mode == DISPATCH_OVERDUE)
        abandon_unless_paced(dispatcher);
}

/* ---- Its life ---- */

static void on_end(struct callback *callback) {
    loop_stop(&container_of(callback, struct dispatcher, end)->loop);
}

int dispatcher_open(struct dispatcher *dispatcher, struct dispatch *dispatch,
                    union channel_files files, unsigned number) {
    static const struct loop_ops OPS = {"dispatch", before_poll, sweep, wait_for_events};
    *dispatcher = (struct dispatcher){.dispatch = dispatch, .send_lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&dispatcher->calls);
    list_init(&dispatcher->streams);
    list_init(&dispatcher->due);
    list_init(&dispatcher->batch);
    callback_init(&dispatcher->obey_mode, obey_mode);
    callback_init(&dispatcher->end, on_end);

    int error = channel_open_generation(&dispatcher->channel, files);
    if (error)
        return error;
    dispatcher->channel.own_area.unread_bytes = &dispatch->site->bodies.response_bytes;
    if ((error = loop_init(&dispatcher->loop, &OPS, number))) {
        channel_close(&dispatcher->channel);
        return error;
    }

    loop_set_sweep_period(&dispatcher->loop,
                          tick_period_ms(dispatch->site->config->connections.timeout_ms));
    error = channel_also_watch(&dispatcher->channel, uv_backend_fd(&dispatcher->loop.uv));
    if (!error)
        error = uv_poll_init(&dispatcher->loop.uv, &dispatcher->hangup, files.socket);
    if (!error)
        error = uv_poll_start(&dispatcher->hangup, UV_DISCONNECT, on_hangup);
    if (error)
        dispatcher_close(dispatcher);
    return error;
}

void dispatcher_close(struct dispatcher *dispatcher) {
    loop_post(&dispatcher->loop, &dispatcher->end);
    loop_free(&dispatcher->loop);
    calls_trim(dispatcher, 0);
    free(dispatcher->by_index);
    channel_close(&dispatcher->channel);
    pthread_mutex_destroy(&dispatcher->send_lock);
}
