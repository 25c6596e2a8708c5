/* A stream's life: from the handler opening its async context until both sides are done with it. */
#include "net/stream.h"

#include "base/clock.h"
#include "servlet/request/request_log.h"

struct stream *stream_new(struct exchange *exchange) {
    struct stream *stream = arena_alloc(&exchange->request.arena, sizeof *stream);
    if (stream)
        *stream = (struct stream){.detached = exchange, .async = exchange->request.async};
    return stream;
}

void stream_notify(struct stream *stream) {
    struct loop *loop = stream->detached->loop;
    pthread_mutex_lock(&loop->mail_lock);
    bool first = list_empty(&loop->notified) && !stream->notified;
    if (!stream->notified)
        list_append(&loop->notified, &stream->mail);
    stream->notified = true;
    pthread_mutex_unlock(&loop->mail_lock);
    if (first)
        uv_async_send(&loop->wake);
}

void stream_attach(struct connection *connection) {
    struct loop *loop = connection->loop;
    struct exchange *detached = connection->exchange;
    struct stream *stream = detached->stream;
    stream->has_arrived = true;
    uv_timer_init(&loop->uv, &stream->timer);
    list_append(&loop->streams, &stream->link);
    connection->exchange = exchange_substitute(detached, &detached->request);
    if (!connection->exchange) {
        exchange_free(detached);
        connection->state = CONN_CLOSING;
        async_interrupt(stream->async, EG_ECLOSED);
        return;
    }
    connection->exchange->stream = stream;
    connection_enter(connection, CONN_STREAMING);
    stream->connection = connection;
}

static void on_still_unfinished(uv_timer_t *timer) {
    struct stream *stream = container_of(timer, struct stream, timer);
    if (async_awaits_finish(stream->async))
        request_log(&stream->detached->request, LEVEL_WARN,
                    "still suspended long after its response ended (StuckThreshold); it lasts "
                    "until it is given to eg_finish");
}

void stream_detach(struct stream *stream) {
    struct exchange *exchange = stream->connection->exchange;
    int64_t returned_us = async_poll(stream->async, NULL).returned_us;
    exchange->request.task.returned_us = returned_us ? returned_us : exchange->loop->now_us;
    exchange->stream = NULL;
    stream->connection = NULL;
    buffer_free(&stream->unsent);
    uv_timer_stop(&stream->timer);
    async_interrupt(stream->async, EG_ECLOSED); /* which notifies the stream */
    int64_t wait_ms = async_awaits_finish(stream->async)
                          ? executor_settings(exchange->request.executor).stuck_threshold_ms
                          : 0;
    if (wait_ms > 0)
        uv_timer_start(&stream->timer, on_still_unfinished, (uint64_t)wait_ms, 0);
}

static void on_timeout(uv_timer_t *timer) {
    async_interrupt(container_of(timer, struct stream, timer)->async, EG_ETIMEDOUT);
}

void stream_watch(struct stream *stream, const struct async_state *polled) {
    struct loop *loop = stream->detached->loop;
    int64_t until_us = stream->detached->request.suspended_until_us;
    if (polled->is_suspended && !stream->is_timed && until_us != INT64_MAX) {
        int64_t left_us = until_us - clock_us();
        stream->is_timed = true;
        uv_update_time(&loop->uv); /* it counts whole milliseconds, so two are added */
        uv_timer_start(&stream->timer, on_timeout, left_us > 0 ? (uint64_t)left_us / 1000 + 2 : 0,
                       0);
    }
    /* An event stream has no end to wait for, and its client comes back by itself. */
    bool must_stop =
        polled->is_sse ? loop->mode != MODE_SERVING : polled->is_suspended && loop->asks_to_give_up;
    if (must_stop && !stream->told_to_stop) {
        stream->told_to_stop = true;
        async_interrupt(stream->async, EG_ESTOPPING);
    }
}

static void on_closed(uv_handle_t *timer) {
    struct stream *stream = container_of(timer, struct stream, timer);
    async_close(stream->async);
    exchange_release_detached(stream->detached);
}

static bool take_notification(struct stream *stream, bool clears) {
    struct loop *loop = stream->detached->loop;
    pthread_mutex_lock(&loop->mail_lock);
    bool notified = stream->notified;
    stream->notified &= !clears;
    pthread_mutex_unlock(&loop->mail_lock);
    return notified;
}

/* Only this frees a stream, and only once it is in no mailbox and cannot get into one. */
void stream_review(struct stream *stream) {
    take_notification(stream, true);
    if (stream->connection) {
        connection_advance(stream->connection);
    } else if (stream->has_arrived && async_poll(stream->async, NULL).is_done &&
               !take_notification(stream, false)) {
        list_remove(&stream->link);
        uv_close((uv_handle_t *)&stream->timer, on_closed);
    }
}

void streams_log_unfinished(struct loop *loop) {
    list_each (link, &loop->streams) {
        struct stream *stream = container_of(link, struct stream, link);
        const struct eg_request *request = &stream->detached->request;
        if (async_awaits_finish(stream->async))
            request_log(request, LEVEL_ERROR, "suspended, and never given to eg_finish: %s %s",
                        request->method, request->target);
    }
}
