/* Moves bytes between an async context and a connection. It takes from either only what the other
 * has room for, which is the back-pressure. */
#include "net/h2_stream.h"
#include "net/reply.h"
#include "net/request_reader.h"
#include "net/stream.h"
#include "net/wire.h"
#include "servlet/api/response.h"
#include "servlet/output/error_response.h"
#include "servlet/request/request_log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void queue(struct connection *connection, const void *data, size_t size) {
    struct buffer *unsent = &connection->exchange->stream->unsent;
    if (unsent->size == 0)
        connection->since_ms = connection->loop->now_us / 1000;
    if (!connection->broken && !buffer_append(unsent, data, size))
        connection->broken = true;
}

static void queue_string(struct connection *connection, const char *string) {
    queue(connection, string, strlen(string));
}

bool stream_flush(struct connection *connection) {
    struct exchange *exchange = connection->exchange;
    struct buffer *unsent = &exchange->stream->unsent;
    if (unsent->size == 0)
        return false;
    ssize_t count = wire_send_buffer(connection, unsent);
    if (count > 0) {
        connection->since_ms = connection->loop->now_us / 1000;
        exchange->sent += (size_t)count;
    } else if (errno != EAGAIN && errno != EINTR) {
        connection->broken = true;
    }
    return unsent->size > 0;
}

/* ---- The request's body ---- */

void stream_end_input(struct stream *stream, struct refusal refusal) {
    stream->input_over = true;
    stream->asked_ms = 0;
    async_deliver(stream->async, &(struct buffer){0}, true, refusal);
}

static void pass_input(struct connection *connection, struct input *input) {
    struct exchange *exchange = connection->exchange;
    struct http1 *message = &exchange->message;
    struct stream *stream = exchange->stream;
    struct refusal refusal = ACCEPTED;
    struct buffer bytes = {0};
    message->parser.writer = &bytes;
    while (!refusal.status && !message->parser.complete && reader_has_more(connection, input))
        refusal = reader_take(connection, input, SIZE_MAX);
    message->parser.writer = NULL;
    if (!refusal.status && !message->parser.complete && connection->input_ended)
        refusal = ENDED_EARLY;
    stream->input_over = refusal.status || message->parser.complete;
    if (stream->input_over || bytes.size > 0)
        async_deliver(stream->async, &bytes, stream->input_over, refusal);
}

/* Only the time in which the handler has room for more counts against the client. */
static void time_input(struct stream *stream, bool is_wanted) {
    int64_t now_ms = stream->detached->loop->now_us / 1000;
    if (stream->asked_ms && !is_wanted)
        stream->waited_ms += now_ms - stream->asked_ms;
    if (!stream->asked_ms || !is_wanted)
        stream->asked_ms = is_wanted ? now_ms : 0;
}

/* Once a head has left it is too late to ask for the body, which the handler may yet read. */
static void ask_for_body(struct connection *connection, const struct async_state *polled) {
    struct exchange *exchange = connection->exchange;
    struct http1 *message = &exchange->message;
    bool accepts = polled->response.is_streamed && polled->response.status < 300;
    if (!message->expects_continue || message->parser.complete || exchange->responding ||
        !(polled->wants_input || accepts))
        return;
    message->expects_continue = false;
    if (connection->is_h2_stream)
        h2_stream_send_continue(h2_stream_of(connection));
    else
        queue_string(connection, HTTP1_CONTINUE);
}

/* ---- The response ---- */

/* Such a body would look whole after any orderly close, so until it is, every close is a reset. */
static bool ends_by_close(const struct exchange *exchange) {
    return exchange->message.is_1_0 && response_sends_body(&exchange->request);
}

/* A reload ends an event stream, whose client must not come back on TLS that could not move. */
static void queue_head(struct connection *connection, const struct async_state *polled) {
    struct exchange *exchange = connection->exchange;
    exchange->request.response = polled->response;
    exchange->message.keep_alive &= !(polled->is_sse && connection->is_secure);
    exchange->message.keep_alive &= reply_may_keep_alive(connection) && !exchange->message.is_1_0;
    if (!reply_encode(exchange)) {
        connection->broken = true;
        return;
    }
    if (ends_by_close(exchange))
        connection_reset_on_close(connection, true);
    exchange->responding = true;
    exchange->sent = 0;
    if (connection->is_h2_stream)
        h2_stream_send_head(h2_stream_of(connection));
    else
        queue(connection, exchange->output.pieces[0].iov_base, exchange->output.head_size);
}

static bool sends_chunks(const struct exchange *exchange) {
    return !exchange->connection->is_h2_stream &&
           http1_is_chunked(&exchange->message, &exchange->request.response) &&
           response_sends_body(&exchange->request);
}

static void begin_chunk(struct connection *connection, size_t size) {
    char line[24];
    if (sends_chunks(connection->exchange))
        queue(connection, line, (size_t)snprintf(line, sizeof line, "%zx\r\n", size));
}

static void end_chunk(struct connection *connection) {
    if (sends_chunks(connection->exchange))
        queue_string(connection, "\r\n");
}

void stream_send_comment(struct connection *connection) {
    if (async_comment(connection->exchange->stream->async))
        return;
    begin_chunk(connection, strlen(":\n"));
    queue_string(connection, ":\n");
    end_chunk(connection);
}

/* All that has been written since the last time becomes one chunk. */
static void queue_output(struct connection *connection) {
    struct stream *stream = connection->exchange->stream;
    struct list pieces;
    list_init(&pieces);
    struct async_state polled = async_poll(stream->async, &pieces);
    size_t size = 0;
    list_each (link, &pieces) {
        size += container_of(link, struct piece, link)->size;
    }
    if (size > 0) {
        begin_chunk(connection, size);
        list_each (link, &pieces) {
            struct piece *piece = container_of(link, struct piece, link);
            queue(connection, piece->data, piece->size);
            stream->takes_comments =
                polled.is_sse && (polled.is_encoded || piece->data[piece->size - 1] == '\n');
            free(piece);
        }
        end_chunk(connection);
    }
    stream->has_ended = polled.end != STREAM_GOES_ON;
    stream->takes_comments &= !stream->has_ended;
    if (polled.end == STREAM_WHOLE) {
        begin_chunk(connection, 0);
        end_chunk(connection);
    }
}

/* A client that has closed looks like one that has only stopped sending, until it is sent
 * something: then it answers with a reset. Any HTTP/1.1 client must accept an interim response. */
static void probe(struct connection *connection, const struct async_state *polled) {
    struct exchange *exchange = connection->exchange;
    if (exchange->stream->takes_comments)
        stream_send_comment(connection);
    else if (polled->is_suspended && polled->answer == ANSWER_NONE && !exchange->message.is_1_0)
        queue_string(connection, HTTP1_CONTINUE);
    else
        return;
    exchange->stream->probed = true;
}

static void answer_whole(struct connection *connection, const struct async_state *polled) {
    struct exchange *exchange = connection->exchange;
    stream_detach(exchange->stream);
    if (polled->answer == ANSWER_REFUSAL)
        response_refuse(&exchange->request, polled->refusal);
    else
        exchange->request.response = polled->response;
    reply_from_loop(exchange);
}

/* A missing last chunk tells the client of a failure. HTTP/1.0 has only a reset for that. */
static void end(struct connection *connection) {
    struct exchange *exchange = connection->exchange;
    bool whole = async_poll(exchange->stream->async, NULL).end == STREAM_WHOLE;
    stream_detach(exchange->stream);
    if (whole) {
        if (ends_by_close(exchange))
            connection_reset_on_close(connection, false);
        reply_end_sent(exchange);
    } else {
        reply_end_cut(exchange);
        if (connection->is_h2_stream) {
            connection_linger(connection);
            h2_stream_of(connection)->end = H2_STREAM_FAILED;
        } else if (sends_chunks(exchange)) {
            connection_end_idle(connection);
        } else {
            connection_reset(connection);
        }
    }
    exchange_free(exchange);
}

bool stream_step(struct connection *connection, struct input *input) {
    struct exchange *exchange = connection->exchange;
    struct stream *stream = exchange->stream;
    struct async_state polled = async_poll(stream->async, NULL);
    if (polled.end == STREAM_DROPPED) {
        request_log(&exchange->request, LEVEL_INFO, "the client is too far behind its events");
        connection_reset(connection);
        return true;
    }
    stream_watch(stream, &polled);
    ask_for_body(connection, &polled);
    if (polled.wants_input && !stream->input_over)
        pass_input(connection, input);
    time_input(stream, polled.wants_input && async_poll(stream->async, NULL).wants_input);

    bool write_blocked = stream_flush(connection);
    if (!write_blocked && polled.answer != ANSWER_NONE && !stream->has_ended) {
        if (!polled.response.is_streamed) {
            answer_whole(connection, &polled);
            return true;
        }
        if (!exchange->responding) {
            queue_head(connection, &polled);
            stream->takes_comments = polled.is_sse;
        }
        queue_output(connection);
    }
    if (connection->input_ended && !connection->is_h2_stream && !stream->probed)
        probe(connection, &polled);
    /* If writes were blocked, no notification comes for the waiting output, so watch for room. */
    write_blocked = write_blocked || stream_flush(connection);
    if (write_blocked != stream->write_blocked)
        async_set_write_blocked(stream->async, stream->write_blocked = write_blocked);
    if (connection->broken || write_blocked || !stream->has_ended)
        return connection->broken;
    end(connection);
    return true;
}
