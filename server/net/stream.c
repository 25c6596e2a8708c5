/* A stream's life: from the handler opening its conduit until both sides are done with it. */
#include "net/stream.h"

#include "base/clock.h"
#include "servlet/handler.h"

struct stream *stream_new(struct exchange *exchange) {
    struct stream *stream = arena_alloc(&exchange->request.arena, sizeof *stream);
    if (stream)
        *stream = (struct stream){.orphan = exchange, .conduit = exchange->request.conduit};
    return stream;
}

void stream_stir(struct stream *stream) {
    struct loop *loop = stream->orphan->loop;
    pthread_mutex_lock(&loop->mail_lock);
    bool first = list_empty(&loop->stirred) && !stream->stirred;
    if (!stream->stirred)
        list_append(&loop->stirred, &stream->mail);
    stream->stirred = true;
    pthread_mutex_unlock(&loop->mail_lock);
    if (first)
        uv_async_send(&loop->wake);
}

void stream_attach(struct connection *connection) {
    struct loop *loop = connection->loop;
    struct exchange *orphan = connection->exchange;
    struct stream *stream = orphan->stream;
    stream->has_arrived = true;
    uv_timer_init(&loop->uv, &stream->timer);
    list_append(&loop->streams, &stream->link);
    connection->exchange = exchange_stand_in(orphan, &orphan->request);
    if (!connection->exchange) {
        exchange_free(orphan);
        connection->phase = PHASE_CLOSING;
        conduit_interrupt(stream->conduit, EG_ECLOSED);
        return;
    }
    connection->exchange->stream = stream;
    connection_enter(connection, PHASE_STREAMING);
    stream->connection = connection;
}

static void on_neglect(uv_timer_t *timer) {
    struct stream *stream = container_of(timer, struct stream, timer);
    if (conduit_is_neglected(stream->conduit))
        request_log(&stream->orphan->request, LEVEL_WARN,
                    "still suspended long after its response ended (StuckThreshold); it lasts "
                    "until it is given to eg_finish");
}

void stream_detach(struct stream *stream) {
    struct exchange *exchange = stream->connection->exchange;
    int64_t returned_us = conduit_look(stream->conduit, NULL).returned_us;
    exchange->request.task.returned_us = returned_us ? returned_us : exchange->loop->now_us;
    exchange->stream = NULL;
    stream->connection = NULL;
    buffer_free(&stream->unsent);
    uv_timer_stop(&stream->timer);
    conduit_interrupt(stream->conduit, EG_ECLOSED); /* which stirs it */
    int64_t patience_ms = conduit_is_neglected(stream->conduit)
                              ? executor_settings(exchange->request.executor).stuck_threshold_ms
                              : 0;
    if (patience_ms > 0)
        uv_timer_start(&stream->timer, on_neglect, (uint64_t)patience_ms, 0);
}

static void on_timeout(uv_timer_t *timer) {
    conduit_interrupt(container_of(timer, struct stream, timer)->conduit, EG_ETIMEDOUT);
}

void stream_watch(struct stream *stream, const struct conduit_news *news) {
    struct loop *loop = stream->orphan->loop;
    int64_t until_us = stream->orphan->request.suspended_until_us;
    if (news->is_suspended && !stream->is_timed && until_us != INT64_MAX) {
        int64_t left_us = until_us - clock_us();
        stream->is_timed = true;
        uv_update_time(&loop->uv); /* it counts whole milliseconds, so two are added */
        uv_timer_start(&stream->timer, on_timeout, left_us > 0 ? (uint64_t)left_us / 1000 + 2 : 0,
                       0);
    }
    /* An event stream has no end to wait for, and its client comes back by itself. */
    bool must_stop =
        news->has_events ? loop->mode != MODE_SERVING : news->is_suspended && loop->last_call;
    if (must_stop && !stream->told_to_stop) {
        stream->told_to_stop = true;
        conduit_interrupt(stream->conduit, EG_ESTOPPING);
    }
}

static void on_closed(uv_handle_t *timer) {
    struct stream *stream = container_of(timer, struct stream, timer);
    conduit_close(stream->conduit);
    exchange_release_orphan(stream->orphan);
}

static bool take_stir(struct stream *stream, bool clears) {
    struct loop *loop = stream->orphan->loop;
    pthread_mutex_lock(&loop->mail_lock);
    bool stirred = stream->stirred;
    stream->stirred &= !clears;
    pthread_mutex_unlock(&loop->mail_lock);
    return stirred;
}

/* Only this frees a stream, and only once it is in no mailbox and cannot get into one. */
void stream_review(struct stream *stream) {
    take_stir(stream, true);
    if (stream->connection) {
        connection_advance(stream->connection);
    } else if (stream->has_arrived && conduit_look(stream->conduit, NULL).is_done &&
               !take_stir(stream, false)) {
        list_remove(&stream->link);
        uv_close((uv_handle_t *)&stream->timer, on_closed);
    }
}

void streams_log_neglected(struct loop *loop) {
    list_each (link, &loop->streams) {
        struct stream *stream = container_of(link, struct stream, link);
        const struct eg_request *request = &stream->orphan->request;
        if (conduit_is_neglected(stream->conduit))
            request_log(request, LEVEL_ERROR, "suspended, and never given to eg_finish: %s %s",
                        request->method, request->target);
    }
}
