/* sendfile waits for the disk, which a loop must not, and a worker must not wait for the client. So
 * the loop waits for room in the socket, and lends the connection to the spooler to fill it. */
#include "net/download.h"

#include "base/clock.h"
#include "net/h2_stream.h"
#include "net/reply.h"
#include "net/wire.h"
#include "servlet/api/send_file.h"
#include "servlet/request/request_log.h"

#include <errno.h>

enum {
    TURN_BYTES = 2 << 20 /* so that a fast client leaves the spooler to others in between */
};

struct download {
    struct task task; /* not the request's, whose times are yet to be logged */
    struct exchange *exchange;
    size_t left;
    bool failed, last_try;
};

static void send_some(struct task *task) {
    struct download *download = container_of(task, struct download, task);
    struct exchange *exchange = download->exchange;
    struct response_file *file = exchange->request.response.file;
    ssize_t count = wire_send_file(exchange->connection, file,
                                   download->left < TURN_BYTES ? download->left : TURN_BYTES);
    int error = count < 0 ? errno : 0;
    download->failed = count <= 0 && error != EAGAIN && error != EINTR;
    if (count > 0) {
        download->left -= (size_t)count;
        download->last_try = false;
        exchange->sent += (size_t)count;
        exchange->connection->since_ms = clock_ms();
    } else if (download->failed && error != EPIPE && error != ECONNRESET && error != ETIMEDOUT) {
        request_log(&exchange->request, LEVEL_ERROR,
                    "cannot send the response's file: %s; cutting the connection",
                    error ? strerror(error) : "it has shrunk");
    }
    if (download->failed || download->left == 0)
        file_close(&exchange->request.site->bodies, file);
}

static void on_sent(struct task *task) {
    struct download *download = container_of(task, struct download, task);
    struct exchange *exchange = download->exchange;
    if (download->failed || task->state != TASK_COMPLETED)
        reply_end_cut(exchange);
    else if (download->left == 0)
        reply_end_sent(exchange);
    connection_give_back(exchange->connection, exchange);
}

static struct download *download_of(struct exchange *exchange) {
    if (exchange->download)
        return exchange->download;
    exchange->download = arena_alloc(&exchange->request.arena, sizeof *exchange->download);
    if (exchange->download)
        *exchange->download =
            (struct download){.exchange = exchange, .left = exchange->request.response.body_size};
    return exchange->download;
}

bool download_step(struct connection *connection) {
    struct exchange *exchange = connection->exchange;
    if (connection->is_h2_stream)
        connection->has_room = h2_stream_has_room(h2_stream_of(connection));
    if (exchange->download && !connection->has_room)
        return false;
    struct download *download = download_of(exchange);
    if (!download) {
        connection->state = CONN_CLOSING;
        return true;
    }
    connection->has_room = false;
    download->task = (struct task){.run = send_some, .finish = on_sent};
    connection_lend(connection, exchange->request.site->bodies.spooler, &download->task,
                    CONN_DOWNLOADING);
    return true;
}

bool download_try_again(struct connection *connection) {
    struct download *download = connection->exchange->download;
    if (download->last_try)
        return false;
    download->last_try = connection->has_room = true;
    return true;
}
