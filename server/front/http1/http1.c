/* The connection's state is its exchange, or NULL while it is idle. A pipelined request stays in
 * the connection's input until the one before it has been answered. Quick answers share a write. */
#include "front/http1/http1.h"

#include "front/http1/writer.h"
#include "http/http1.h"

#include <sys/param.h>

enum {
    MAX_BLANK_LINES = 4,
    /* After a handler that took longer, a shared write would save too little to wait for. */
    QUICK_HANDLER_US = 100,
};

/* It is in its exchange's arena. */
struct http1_stream {
    struct http1 message;
    struct writer writer;
    int64_t counted_input; /* of the connection's, in the output's overhead */
    bool has_begun;        /* its head has been read, or refused */
};

/* ---- An exchange's life ---- */

static void notify(struct exchange *exchange) {
    connection_schedule(exchange->connection);
}

static void add_to_upload(void *upload, const char *data, size_t size) {
    upload_add(upload, data, size);
}

static struct exchange *begin_exchange(struct connection *connection) {
    struct exchange *exchange = connection->state =
        exchange_new(connection, sizeof(struct http1_stream), notify);
    connection->is_closing |= !exchange;
    connection->blank_lines = 0;
    connection->must_leave = false;
    connection_set_idle(connection, false);
    return exchange;
}

static void end_exchange(struct connection *connection, char outcome) {
    struct exchange *exchange = connection->state;
    connection->state = NULL;
    exchange_finish(exchange, outcome);
    exchange_release(exchange);
}

static void on_close(struct connection *connection) {
    if (connection->state)
        end_exchange(connection, 'X');
}

/* ---- Reading ---- */

/* RFC 9112, section 2.2: some clients end a POST's body with a CR LF that it does not count. */
static bool has_request(struct connection *connection, struct input *input) {
    while (input->size >= 2 && memcmp(input->data, "\r\n", 2) == 0 &&
           connection->blank_lines < MAX_BLANK_LINES) {
        connection->blank_lines++;
        input_use(input, 2);
    }
    return input->size > 1 || (input->size == 1 && input->data[0] != '\r');
}

/* Returns whether the upload has changed. */
static bool read_body(struct exchange *exchange, struct input *input) {
    struct http1 *message = &((struct http1_stream *)exchange->stream)->message;
    struct upload *upload = &exchange->upload;
    struct refusal refusal = ACCEPTED;
    size_t before = input->size;
    if (upload->is_complete || upload->refusal.status || upload->mode == UPLOAD_OVER)
        return false;

    message->parser.on_body = add_to_upload;
    message->parser.context = upload;
    while (!refusal.status && !message->parser.complete && input->size > 0 &&
           upload_wants_more(upload)) {
        size_t size = input->size;
        refusal = http1_read_body(message, input->data, &size);
        input_use(input, size);
        upload_announce(upload, refusal.status ? 0 : chunk_scan_announced(&message->chunks));
    }

    if (!refusal.status && !message->parser.complete && input->size == 0 &&
        exchange->connection->socket.input_ended)
        refusal = ENDED_EARLY;
    if (refusal.status || message->parser.complete)
        upload_end(upload, refusal);
    return input->size != before || refusal.status;
}

static struct iovec find_room(struct connection *connection) {
    struct exchange *exchange = connection->state;
    return exchange ? upload_room(&exchange->upload) : (struct iovec){0};
}

static void refuse_head(struct exchange *exchange, struct refusal refusal) {
    ((struct http1_stream *)exchange->stream)->has_begun = true;
    exchange_refuse_head(exchange, refusal);
}

/* What has come of the body is read first, so that a small request is one message. */
static void read_head(struct exchange *exchange, struct input *input) {
    struct http1_stream *stream = exchange->stream;
    struct connection *connection = exchange->connection;
    struct refusal refusal = http1_read_head(&stream->message, &exchange->head, input->data,
                                             input->size, connection->loop->config);
    if (refusal.status) {
        refuse_head(exchange, refusal);
    } else if (stream->message.head.complete) {
        stream->has_begun = true;
        input_use(input, stream->message.head.scanned);
        read_body(exchange, input);
        exchange_begin(exchange);
    } else if (connection->socket.input_ended) {
        refuse_head(exchange, ENDED_EARLY);
    } else {
        connection->needs_input = true;
    }
}

/* ---- The protocol ---- */

/* Returns whether the connection is idle again. A missing last chunk tells the client of a failure.
 * A body that ends with the connection has only a reset for that. */
static bool respond(struct exchange *exchange) {
    struct connection *connection = exchange->connection;
    struct writer *writer = &((struct http1_stream *)exchange->stream)->writer;
    if (exchange->end != END_DROPPED && !writer_step(writer, exchange))
        return false;

    enum response_end end = exchange->end;
    bool keeps_alive = end == END_WHOLE && writer->keeps_alive;
    if (end == END_WHOLE && writer->ends_by_close)
        socket_reset_on_close(&connection->socket, false);
    bool resets = end == END_DROPPED || (end == END_FAILED && writer->ends_by_close);
    end_exchange(connection, (char)(keeps_alive ? '+' : end == END_WHOLE ? '-' : 'X'));

    if (keeps_alive)
        connection_set_idle(connection, true);
    else if (resets)
        connection_reset(connection);
    else if (end == END_WHOLE)
        connection_linger(connection);
    else
        connection_end(connection);
    return keeps_alive;
}

static bool step_exchange(struct exchange *exchange, struct input *input) {
    struct http1_stream *stream = exchange->stream;
    if (!stream->has_begun)
        read_head(exchange, input);
    else if (exchange->has_good_head && read_body(exchange, input))
        exchange_review(exchange);

    if (exchange->connection->socket.input_ended && stream->has_begun)
        exchange_probe(exchange);
    return stream->has_begun && respond(exchange);
}

/* A stop leaves a new connection a moment, since its request is surely on its way. */
static void step(struct connection *connection, struct input *input) {
    for (bool follows_quick_one = false; connection->state || has_request(connection, input);) {
        struct exchange *exchange =
            connection->state ? connection->state : begin_exchange(connection);
        if (!exchange)
            return;
        bool was_quick = exchange->reply.fixed.run_us < QUICK_HANDLER_US;
        if (!step_exchange(exchange, input)) {
            if (follows_quick_one && connection->state && exchange->upload.is_complete)
                socket_cork(&connection->socket);
            return;
        }
        follows_quick_one = was_quick;
    }
    if (connection->socket.input_ended || connection->must_leave ||
        (connection->loop->mode >= FRONT_STOPPING && connection->served))
        connection_end(connection);
}

static bool has_late_head(const struct connection *connection, int64_t now_ms) {
    const struct connection_config *limits = &connection->loop->config->connections;
    return now_ms - MAX(connection->since_ms, connection->socket.read_ms) > limits->timeout_ms ||
           now_ms - connection->since_ms >
               read_allowance_ms(&limits->head_timeout, connection->input.size);
}

/* Pipelined requests are held for as long as the response before them is. */
static void count_input(struct exchange *exchange) {
    struct http1_stream *stream = exchange->stream;
    int64_t bytes = (int64_t)exchange->connection->input.capacity;
    output_add_overhead(&exchange->output, bytes - stream->counted_input);
    stream->counted_input = bytes;
}

static bool sweep(struct connection *connection, int64_t now_ms) {
    struct exchange *exchange = connection->state;
    if (!exchange) {
        connection->must_leave = connection_has_idled(connection, now_ms);
        return connection->must_leave;
    }

    if (!((struct http1_stream *)exchange->stream)->has_begun) {
        if (has_late_head(connection, now_ms))
            refuse_head(exchange, CAME_TOO_SLOWLY);
    } else if (socket_has_stalled(&connection->socket, now_ms,
                                  connection->loop->config->connections.timeout_ms)) {
        exchange_time_out(exchange);
    } else {
        count_input(exchange);
        exchange_sweep(exchange, now_ms);
    }
    return false;
}

void http1_open(struct connection *connection) {
    static const struct protocol HTTP1 = {step, sweep, on_close, find_room};
    connection->protocol = &HTTP1;
}

void http1_refuse_connection(struct connection *connection, struct refusal refusal) {
    http1_open(connection);
    if (begin_exchange(connection))
        refuse_head(connection->state, refusal);
}
