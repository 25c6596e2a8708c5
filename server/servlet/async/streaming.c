/* The eg_ functions that read and write a body piece by piece. They copy a module's memory outside
 * the async context's lock, so that a bad pointer cannot stop a loop. They never wait while they
 * hold the request's guard. */
#include "servlet/api/response.h"
#include "servlet/async/async.h"
#include "servlet/output/encoding.h"
#include "servlet/output/interceptors.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    PIECE_BYTES = 64 << 10
};

/* ---- Reading ---- */

static int read_collected(struct eg_request *request, void *buffer, size_t capacity, size_t *size) {
    GUARD(request);
    const void *body = body_contents(&request->body);
    if (!body)
        return EG_EIO;

    *size = MIN(capacity, request->body.size - request->body_read);
    memcpy(buffer, (const char *)body + request->body_read, *size);
    request->body_read += *size;
    return 0;
}

static int await_input(struct async_context *async) {
    struct eg_request *request = async->request;
    pthread_mutex_lock(&async->lock);
    for (;;) {
        async->unread = async->input;
        async->input = (struct buffer){0};
        if (!async->state.wants_input && !async->input_ended) {
            async->state.wants_input = true;
            request->async_ops->notify(request);
        }
        if (async->unread.size > 0 || async->input_ended || async->finished || request->give_up)
            break;
        pthread_cond_wait(&async->changed, &async->lock);
    }
    struct refusal refusal = async->input_refusal;
    bool is_finished = async->finished;
    pthread_mutex_unlock(&async->lock);
    if (is_finished || request->give_up)
        return EG_ECLOSED;
    return async->unread.size == 0 && refusal.status
               ? eg_error(request, refusal.status, "%s", refusal.cause)
               : 0;
}

int eg_read(eg_request *req, void *buffer, size_t capacity, size_t *size) {
    if (size)
        *size = 0;
    RESOLVE(req, EG_ECLOSED);
    if (!buffer || !size || capacity == 0)
        return request_misused(req, EG_EINVAL, "eg_read needs a buffer and a place for the size");
    if (req->provider_location)
        return request_misused(req, EG_ESTATE, "a provider must not use the body up");
    if (req->body.is_whole)
        return read_collected(req, buffer, capacity, size);
    int error = async_open(req);
    if (!error && req->async->unread.size == 0)
        error = await_input(req->async);
    if (error || req->async->unread.size == 0)
        return error;
    struct buffer *unread = &req->async->unread;
    *size = MIN(capacity, unread->size);
    memcpy(buffer, unread->data, *size);
    buffer_consume(unread, *size);
    return 0;
}

/* ---- Writing ---- */

static bool is_event_stream(const char *type) {
    static const char EVENTS[] = "text/event-stream";
    return type && strcspn(type, "; \t") == strlen(EVENTS) &&
           eg_strncasecmp(type, EVENTS, strlen(EVENTS)) == 0;
}

int eg_stream(eg_request *req, int status, const char *content_type) {
    RESOLVE(req, EG_ECLOSED);
    GUARD(req);
    int error = response_may_set(req, status);
    if (!error)
        error = async_open(req);
    bool is_sse =
        is_event_stream(content_type ? content_type : eg_response_header(req, "Content-Type"));
    if (!error && is_sse && !eg_response_header(req, "Cache-Control"))
        error = eg_set_header(req, "Cache-Control", "no-cache");
    if (!error)
        error = response_set(req, status, content_type, "", 0);
    struct encoding *encoding = NULL;
    if (!error && req->interception)
        error = interceptors_begin_stream(req, &encoding);
    if (error)
        return error;
    req->response.is_streamed = true;

    struct async_context *async = req->async;
    pthread_mutex_lock(&async->lock);
    async->encoding = encoding;
    if (async->state.answer == ANSWER_NONE) {
        async->state.answer = ANSWER_RESPONSE;
        async->state.response = req->response;
        async->state.is_sse = is_sse;
        async->state.is_encoded = encoding != NULL;
    } else {
        error = EG_ECLOSED;
    }
    if (!error && !response_sends_body(req)) {
        async->state.end = STREAM_WHOLE;
        async_close_output(async);
    }
    async_unlock(async);
    return error;
}

static struct piece *piece_new(size_t capacity) {
    struct piece *piece = malloc(sizeof *piece + capacity);
    if (piece)
        piece->size = capacity;
    return piece;
}

static bool is_writable(const struct async_context *async) {
    return !async->request->give_up && !async->finished && async->state.end == STREAM_GOES_ON;
}

/* Owns the piece from here on. Even without `waits_for_client`, it waits for a busy loop. */
static int send_piece(struct async_context *async, struct piece *piece, bool waits_for_client) {
    size_t limit = waits_for_client ? ASYNC_WINDOW_BYTES : ASYNC_EVENT_BYTES;
    pthread_mutex_lock(&async->lock);
    while (is_writable(async) && async->backlog >= limit &&
           (waits_for_client || !async->write_blocked))
        pthread_cond_wait(&async->changed, &async->lock);
    if (is_writable(async) && async->backlog < limit) {
        bool is_encoded = async->encoding != NULL;
        if (!is_encoded)
            async_append(async, piece);
        pthread_mutex_unlock(&async->lock);
        return is_encoded ? encoding_write(async, piece) : 0;
    }
    if (is_writable(async)) {
        async->state.end = STREAM_DROPPED;
        async_close_output(async);
    }
    async_unlock(async);
    free(piece);
    return EG_ECLOSED;
}

static int may_write(struct eg_request *request, const void *data) {
    GUARD(request);
    if (!data)
        return request_misused(request, EG_EINVAL, "what was to be written is NULL");
    if (request->give_up)
        return EG_ECLOSED;
    return request->response.is_streamed
               ? 0
               : request_misused(request, EG_ESTATE, "a body is written only after eg_stream");
}

int eg_write(eg_request *req, const void *data, size_t size) {
    RESOLVE(req, EG_ECLOSED);
    int error = may_write(req, size ? data : "");
    for (size_t done = 0; !error && done < size; done += PIECE_BYTES) {
        struct piece *piece = piece_new(MIN(size - done, PIECE_BYTES));
        if (!piece)
            return EG_ENOMEM;
        memcpy(piece->data, (const char *)data + done, piece->size);
        error = send_piece(req->async, piece, true);
    }
    return error;
}

/* ---- Server-sent events, as section 9.2 of the HTML standard has them ---- */

/* Adds one field for each line of `value`. If `event` has no memory, only its size grows. */
static void add_field(struct text *event, const char *field, const char *value) {
    while (value) {
        size_t size = strcspn(value, "\r\n");
        if (event->data) {
            text_string(event, field);
            text_bytes(event, value, size);
            text_string(event, "\n");
        } else {
            event->size += strlen(field) + size + 1;
        }
        value += size;
        value = *value ? value + 1 + (value[0] == '\r' && value[1] == '\n') : NULL;
    }
}

static void add_event(struct text *event, const char *name, const char *id, const char *data) {
    add_field(event, "event: ", name);
    add_field(event, "id: ", id);
    add_field(event, "data: ", data);
    add_field(event, "", "");
}

int eg_event(eg_request *req, const char *name, const char *id, const char *data) {
    RESOLVE(req, EG_ECLOSED);
    int error = may_write(req, data);
    if (error)
        return error;
    if (!req->async->state.is_sse)
        return request_misused(req, EG_ESTATE, "eg_event needs a stream of type text/event-stream");
    if ((name && strpbrk(name, "\r\n")) || (id && strpbrk(id, "\r\n")))
        return request_misused(req, EG_EINVAL, "an event's name or id has a line break");
    struct text event = {0};
    add_event(&event, name, id, data);
    if (event.size > ASYNC_EVENT_BYTES)
        return request_misused(req, EG_ELIMIT, "an event would pass 1 MiB");
    struct piece *piece = piece_new(event.size);
    if (!piece)
        return EG_ENOMEM;
    event = (struct text){.data = piece->data, .capacity = piece->size};
    add_event(&event, name, id, data);
    return send_piece(req->async, piece, !req->guard);
}
