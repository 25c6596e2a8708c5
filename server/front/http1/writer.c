/* The head and the body leave in one write, as far as the body is in memory. All that a stream has
 * written since the last write becomes one chunk. */
#include "front/http1/writer.h"

#include "http/http1.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    MAX_BODY_PIECES = 32,
    FILE_READ_BYTES = 60 << 10,
    /* The sockets that have much to send take turns, since a long burst has the kernel pace it by
     * timers. After TURN_BYTES, the loop also looks for new events. */
    BURST_BYTES = 60 << 10,
    TURN_BYTES = 1 << 20,
};

static struct input input_of(const char *text) {
    return (struct input){text, strlen(text)};
}

/* ---- What is to be sent ---- */

/* During GracefulShutdownDelay, the close moves the clients of a TCP balancer to other servers. */
static bool may_keep_alive(const struct exchange *exchange) {
    const struct connection_config *limits = &exchange->loop->config->connections;
    int64_t most = limits->max_keep_alive_requests;
    return exchange->head.keep_alive && limits->keep_alive &&
           (most == 0 || exchange->connection->served < most) &&
           exchange->loop->mode == FRONT_SERVING && exchange->upload.is_complete &&
           !exchange->closes && !(exchange->response.is_streamed && exchange->head.is_1_0);
}

static void prepare_head(struct writer *writer, struct exchange *exchange) {
    struct socket *socket = &exchange->connection->socket;
    if (exchange->owes_interim) {
        exchange->owes_interim = false;
        writer->head = input_of(exchange->head.is_1_0 ? "" : HTTP1_CONTINUE);
    }
    if (writer->head.size > 0 || !exchange_is_answered(exchange))
        return;

    writer->keeps_alive = may_keep_alive(exchange);
    struct text head = http1_encode(&exchange->head, &exchange->response, writer->keeps_alive);
    socket->is_broken |= !head.data;
    writer->head = (struct input){head.data, head.size};
    writer->is_chunked =
        exchange->has_body && http1_is_chunked(&exchange->head, &exchange->response);
    writer->ends_by_close =
        exchange->has_body && exchange->response.is_streamed && !writer->is_chunked;
    exchange->is_responding = head.data != NULL;
    if (writer->ends_by_close)
        socket_reset_on_close(socket, true);
}

static void prepare_chunk(struct writer *writer, const struct exchange *exchange) {
    static const char *const ENDINGS[2][2] = {{"", "0\r\n\r\n"}, {"\r\n", "\r\n0\r\n\r\n"}};
    uint64_t size = writer->chunk_left = exchange->output.size;
    writer->has_last_chunk = exchange->end == END_WHOLE;
    writer->ending = input_of(ENDINGS[size > 0][writer->has_last_chunk]);
    if (size == 0)
        return;
    snprintf(writer->digits, sizeof writer->digits, "%" PRIx64 "\r\n", size);
    writer->size_line = input_of(writer->digits);
}

static void prepare(struct writer *writer, struct exchange *exchange) {
    if (!exchange->is_responding && writer->head.size == 0)
        prepare_head(writer, exchange);
    if (writer->is_chunked && !writer->has_last_chunk && writer->ending.size == 0)
        prepare_chunk(writer, exchange);
}

/* ---- Sending ---- */

static int add_piece(struct iovec *pieces, int count, struct input input) {
    pieces[count] = (struct iovec){(void *)input.data, input.size};
    return count + (input.size > 0);
}

/* Takes as much of `*sent` as the input has, and returns that. */
static size_t use(struct input *input, size_t *sent) {
    size_t size = MIN(input->size, *sent);
    if (size > 0)
        input_use(input, size);
    *sent -= size;
    return size;
}

static void note_sent(struct writer *writer, struct exchange *exchange, size_t sent,
                      size_t body_size) {
    size_t of_head = use(&writer->head, &sent);
    exchange->head_bytes += exchange->is_responding ? of_head : 0;
    exchange->framing_bytes += use(&writer->size_line, &sent);

    size_t of_body = MIN(body_size, sent);
    sent -= of_body;
    writer->chunk_left -= writer->is_chunked ? of_body : 0;
    exchange_use_output(exchange, of_body);
    exchange->framing_bytes += use(&writer->ending, &sent);
}

/* Returns how many bytes the socket has taken. False in `*had_any` if none were in memory. */
static size_t send_from_memory(struct writer *writer, struct exchange *exchange, bool *had_any) {
    struct iovec pieces[MAX_BODY_PIECES + 3];
    int count = add_piece(pieces, add_piece(pieces, 0, writer->head), writer->size_line);

    uint64_t due = !exchange->is_responding ? 0
                   : writer->is_chunked     ? writer->chunk_left
                                            : exchange->output.size;
    size_t body_size = MIN(due, socket_send_limit(&exchange->connection->socket));
    count += output_peek(&exchange->output, pieces + count, MAX_BODY_PIECES, &body_size);
    if (body_size == due)
        count = add_piece(pieces, count, writer->ending);
    if (!(*had_any = count > 0))
        return 0;

    bool is_last = exchange->is_responding && exchange->end == END_WHOLE &&
                   (!writer->is_chunked || writer->has_last_chunk);
    size_t sent = socket_send(&exchange->connection->socket, pieces, count,
                              body_size < due || (is_last && !writer->keeps_alive));
    note_sent(writer, exchange, sent, body_size);
    return sent;
}

static void give_way(struct writer *writer, struct socket *socket, size_t burst) {
    writer->turn_bytes += burst;
    if (writer->turn_bytes <= TURN_BYTES) {
        socket_schedule(socket);
    } else {
        writer->turn_bytes = 0;
        socket_yield(socket);
    }
}

bool writer_step(struct writer *writer, struct exchange *exchange) {
    struct socket *socket = &exchange->connection->socket;
    struct output *output = &exchange->output;
    for (size_t burst = 0; !socket->is_broken && !output->job && exchange->end != END_DROPPED;) {
        prepare(writer, exchange);
        bool has_output = exchange->is_responding && output->size > 0, had_any;
        if (!has_output && writer->head.size == 0 && writer->ending.size == 0)
            return exchange->end && (exchange->is_responding || !exchange->has_response);
        if (!socket->is_full && burst >= BURST_BYTES)
            give_way(writer, socket, burst);
        if (socket->is_full || burst >= BURST_BYTES)
            return false;

        burst += send_from_memory(writer, exchange, &had_any);
        if (!had_any && !socket->transport->encode)
            output_send_file(output, socket);
        else if (!had_any)
            output_read_file(output, FILE_READ_BYTES);
    }
    return false;
}
