/* An HTTP/1.1 load client on io_uring, which takes less CPU time for a request than the servers do.
 *
 *     client PORT CONNECTIONS SECONDS keep|close spin|sleep <PLAN
 *     client --check    only tries whether io_uring is allowed
 *
 * The plan is a list of batches, which the connections send in turn. Each is a line "SIZE REPLIES
 * STATUS LEAST MOST" and then SIZE bytes to write. They must bring that many replies, each with
 * that status and a body of LEAST to MOST bytes. With "close", the server must then close the
 * connection, and the next batch gets a new one. SIGINT ends the run early. The result is JSON. */
#include <errno.h>
#include <liburing.h>
#include <math.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MOST_BATCHES = 4096,
    MOST_CONNECTIONS = 4096,
    MOST_LINE_BYTES = 512,
    BUFFERS = 256,
    BUFFER_BYTES = 65536 + 192, /* not a power of two, or all would share a few cache sets */
    STEPS_PER_E = 200,          /* of the histogram, which so has steps of 0.5% */
    STEPS = 24 * STEPS_PER_E,
};
static const long long SECOND_NS = 1000000000, TIMEOUT_NS = 10 * SECOND_NS;

/* In the low bits of a completion's data, below the connection's index. */
enum operation {
    CONNECT,
    SEND,
    RECEIVE,
    OPERATIONS,
};

struct batch {
    char *bytes;
    long long size, replies, status, least, most;
};

/* The line that a reply needs next. */
enum expecting {
    STATUS_LINE,
    HEADER,
    CHUNK_SIZE,
    CHUNK_END,
    TRAILER,
};

struct connection {
    int fd;
    const struct batch *batch;
    long long sent_ns, replies_left;

    /* The reply under way. */
    enum expecting expecting;
    bool is_chunked;
    long long status, body_bytes, bytes_to_skip;
    size_t line_size;
    char line[MOST_LINE_BYTES]; /* the start of one that a read has cut */
};

static struct io_uring ring;
static struct io_uring_buf_ring *free_buffers;
static char buffers[BUFFERS][BUFFER_BYTES];
static struct sockaddr_in address = {.sin_family = AF_INET};
static bool closes;
static struct batch batches[MOST_BATCHES];
static size_t batch_count, next_batch;
static struct connection connections[MOST_CONNECTIONS];
static long long now_ns, replies, errors, histogram[STEPS];
static volatile sig_atomic_t is_interrupted;

static _Noreturn void fail(const char *what, int error) {
    fprintf(stderr, "client: %s: %s\n", what, strerror(error));
    exit(1);
}

static void count_error(const char *what, long long detail) {
    if (errors++ == 0)
        fprintf(stderr, "client: the first error is %s %lld\n", what, detail);
}

static long long read_clock(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

/* ---- Requests ---- */

static struct io_uring_sqe *new_entry(const struct connection *client, enum operation operation) {
    struct io_uring_sqe *entry;
    while (!(entry = io_uring_get_sqe(&ring)))
        io_uring_submit(&ring);
    entry->user_data = (client - connections) * OPERATIONS + operation;
    return entry;
}

static void open_connection(struct connection *client) {
    int on = 1;
    *client = (struct connection){.fd = socket(AF_INET, SOCK_STREAM, 0), .sent_ns = now_ns};
    if (client->fd < 0 || setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0)
        fail("cannot make a socket", errno);
    io_uring_prep_connect(new_entry(client, CONNECT), client->fd, (struct sockaddr *)&address,
                          sizeof address);
}

static void reopen_connection(struct connection *client) {
    close(client->fd);
    open_connection(client);
}

static void start_receiving(struct connection *client) {
    struct io_uring_sqe *entry = new_entry(client, RECEIVE);
    io_uring_prep_recv_multishot(entry, client->fd, NULL, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = 0;
}

static void send_batch(struct connection *client) {
    client->batch = &batches[next_batch++ % batch_count];
    client->replies_left = client->batch->replies;
    client->sent_ns = now_ns;
    struct io_uring_sqe *entry = new_entry(client, SEND);
    io_uring_prep_send(entry, client->fd, client->batch->bytes, client->batch->size,
                       MSG_WAITALL | MSG_NOSIGNAL);
    entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
}

/* ---- Replies ---- */

static void end_reply(struct connection *client) {
    const struct batch *batch = client->batch;
    long long took_ns = now_ns - client->sent_ns;
    client->expecting = STATUS_LINE;
    if (client->replies_left == 0) {
        count_error("a reply to no request, with status", client->status);
        return;
    }
    if (client->status != batch->status) {
        count_error("a reply with status", client->status);
    } else if (client->body_bytes < batch->least || client->body_bytes > batch->most) {
        count_error("a body of length", client->body_bytes);
    } else if (took_ns > TIMEOUT_NS) {
        count_error("a reply after ms:", took_ns / 1000000);
    } else {
        replies++;
        histogram[(int)(log((double)took_ns + 1) * STEPS_PER_E)]++;
    }
    if (--client->replies_left == 0 && !closes)
        send_batch(client);
}

/* What follows the prefix, which is in lower case; or NULL. */
static const char *after(const char *prefix, const char *line, size_t size) {
    size_t length = strlen(prefix);
    bool matches =
        size > length && (line[0] | ' ') == prefix[0] && strncasecmp(line, prefix, length) == 0;
    return matches ? line + length : NULL;
}

static void take_header(struct connection *client, const char *line, size_t size) {
    const char *value;
    if ((value = after("content-length:", line, size))) {
        client->body_bytes = strtoll(value, NULL, 10);
    } else if (after("transfer-encoding: chunked", line, size)) {
        client->is_chunked = true;
    } else if (line[0] == '\r' && client->is_chunked) {
        client->expecting = CHUNK_SIZE;
    } else if (line[0] == '\r') {
        client->bytes_to_skip = client->body_bytes;
        if (client->bytes_to_skip == 0)
            end_reply(client);
    }
}

/* The line has its CR and LF. */
static void take_line(struct connection *client, const char *line, size_t size) {
    const char *status;
    switch (client->expecting) {
    case STATUS_LINE:
        status = after("http/1.1 ", line, size);
        client->status = status ? strtoll(status, NULL, 10) : 0;
        client->body_bytes = 0;
        client->is_chunked = false;
        client->expecting = HEADER;
        break;
    case HEADER:
        take_header(client, line, size);
        break;
    case CHUNK_SIZE:
        client->bytes_to_skip = strtoll(line, NULL, 16);
        client->body_bytes += client->bytes_to_skip;
        client->expecting = client->bytes_to_skip ? CHUNK_END : TRAILER;
        break;
    case CHUNK_END:
        client->expecting = CHUNK_SIZE;
        break;
    case TRAILER:
        if (line[0] == '\r')
            end_reply(client);
        break;
    }
}

/* This and the next return the number of bytes that they have used. */
static size_t read_line(struct connection *client, const char *data, size_t size) {
    const char *end = memchr(data, '\n', size);
    size_t used = end ? (size_t)(end + 1 - data) : size;
    if (end && client->line_size == 0) {
        take_line(client, data, used);
        return used;
    }
    if (client->line_size + used >= sizeof client->line)
        fail("a line of a reply", EMSGSIZE);
    memcpy(client->line + client->line_size, data, used);
    client->line_size += used;
    if (end) {
        client->line[client->line_size] = '\0';
        take_line(client, client->line, client->line_size);
        client->line_size = 0;
    }
    return used;
}

static size_t skip_body(struct connection *client, size_t size) {
    size_t used = client->bytes_to_skip < (long long)size ? (size_t)client->bytes_to_skip : size;
    client->bytes_to_skip -= (long long)used;
    if (client->bytes_to_skip == 0 && !client->is_chunked)
        end_reply(client);
    return used;
}

/* ---- The loop ---- */

static void offer_buffer(unsigned index) {
    io_uring_buf_ring_add(free_buffers, buffers[index], BUFFER_BYTES, index, BUFFERS - 1, 0);
    io_uring_buf_ring_advance(free_buffers, 1);
}

static void on_received(struct connection *client, const struct io_uring_cqe *done) {
    if (done->res > 0) {
        unsigned index = done->flags >> IORING_CQE_BUFFER_SHIFT;
        for (size_t at = 0, size = done->res; at < size;)
            at += client->bytes_to_skip > 0 ? skip_body(client, size - at)
                                            : read_line(client, buffers[index] + at, size - at);
        offer_buffer(index);
    }
    if (done->flags & IORING_CQE_F_MORE)
        return;
    if (done->res > 0 || done->res == -ENOBUFS) {
        start_receiving(client);
        return;
    }
    if (done->res < 0 || client->replies_left > 0)
        count_error("a connection that ended early, with errno", -done->res);
    reopen_connection(client);
}

static void on_completion(const struct io_uring_cqe *done) {
    struct connection *client = &connections[done->user_data / OPERATIONS];
    enum operation operation = done->user_data % OPERATIONS;
    if (operation == RECEIVE) {
        on_received(client, done);
    } else if (operation == SEND) {
        count_error("a failed write, with result", done->res);
    } else if (done->res < 0) {
        count_error("a failed connect, with errno", -done->res);
        reopen_connection(client);
    } else {
        send_batch(client);
        start_receiving(client);
    }
}

/* Returns the time of the turns that found nothing to do. */
static long long run(long long end_ns, bool sleeps) {
    long long idle_ns = 0;
    while (now_ns < end_ns && !is_interrupted) {
        struct __kernel_timespec nap = {.tv_nsec = 10000000};
        struct io_uring_cqe *done;
        bool has_requests = io_uring_sq_ready(&ring) > 0;
        int result = sleeps ? io_uring_submit_and_wait_timeout(&ring, &done, 1, &nap, NULL)
                            : io_uring_submit_and_get_events(&ring);
        if (result < 0 && result != -ETIME && result != -EINTR)
            fail("io_uring_enter", -result);
        long long began_ns = now_ns;
        now_ns = read_clock();
        unsigned head, count = 0;
        io_uring_for_each_cqe (&ring, head, done) {
            on_completion(done);
            count++;
        }
        io_uring_cq_advance(&ring, count);
        if (count == 0 && !has_requests)
            idle_ns += now_ns - began_ns;
    }
    return idle_ns;
}

/* ---- Start and end ---- */

static void open_ring(void) {
    int result = io_uring_queue_init(MOST_CONNECTIONS, &ring,
                                     IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    if (result < 0)
        fail("the benchmark needs the io_uring of Linux 6.1 or later, which a container's seccomp "
             "profile or the sysctl kernel.io_uring_disabled may forbid",
             -result);
    size_t page = sysconf(_SC_PAGESIZE), size = BUFFERS * sizeof(struct io_uring_buf);
    if (posix_memalign((void **)&free_buffers, page, size) != 0)
        fail("cannot make the ring of buffers", ENOMEM);
    memset(free_buffers, 0, size);
    struct io_uring_buf_reg wanted = {.ring_addr = (uintptr_t)free_buffers,
                                      .ring_entries = BUFFERS};
    if ((result = io_uring_register_buf_ring(&ring, &wanted, 0)) < 0)
        fail("cannot register the ring of buffers", -result);
    for (unsigned index = 0; index < BUFFERS; index++)
        offer_buffer(index);
}

static void read_plan(void) {
    char line[128];
    while (fgets(line, sizeof line, stdin)) {
        if (batch_count == MOST_BATCHES)
            fail("the plan", E2BIG);
        struct batch *batch = &batches[batch_count++];
        char *rest = line;
        batch->size = strtoll(rest, &rest, 10);
        batch->replies = strtoll(rest, &rest, 10);
        batch->status = strtoll(rest, &rest, 10);
        batch->least = strtoll(rest, &rest, 10);
        batch->most = strtoll(rest, &rest, 10);
        if (!(batch->bytes = malloc(batch->size)) || !fread(batch->bytes, batch->size, 1, stdin))
            fail("the plan", EINVAL);
    }
    if (batch_count == 0)
        fail("the plan", ENODATA);
}

static double percentile_us(double share) {
    long long below = 0;
    int step = 0;
    while (step < STEPS - 1 && (double)(below += histogram[step]) < share * (double)replies)
        step++;
    return exp((step + 0.5) / STEPS_PER_E) / 1000;
}

static void on_interrupt(int number) {
    (void)number;
    is_interrupted = 1;
}

int main(int count, char **arguments) {
    open_ring();
    if (count == 2 && strcmp(arguments[1], "--check") == 0)
        return 0;
    long connection_count = count == 6 ? strtol(arguments[2], NULL, 10) : 0;
    if (connection_count < 1 || connection_count > MOST_CONNECTIONS)
        fail("it takes PORT CONNECTIONS SECONDS keep|close spin|sleep", EINVAL);
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(strtol(arguments[1], NULL, 10));
    closes = strcmp(arguments[4], "close") == 0;
    signal(SIGINT, on_interrupt);
    read_plan();

    long long began_ns = now_ns = read_clock();
    for (long index = 0; index < connection_count; index++)
        open_connection(&connections[index]);
    long long idle_ns = run(began_ns + (long long)(strtod(arguments[3], NULL) * 1e9),
                            strcmp(arguments[5], "sleep") == 0);
    for (long index = 0; index < connection_count; index++)
        if (now_ns - connections[index].sent_ns > TIMEOUT_NS)
            count_error("no reply on connection", index);

    printf("{\"replies\": %lld, \"errors\": %lld, \"seconds\": %f, \"idle_seconds\": %f, "
           "\"p50_us\": %f, \"p99_us\": %f}\n",
           replies, errors, (double)(now_ns - began_ns) / 1e9, (double)idle_ns / 1e9,
           percentile_us(0.5), percentile_us(0.99));
    return 0;
}
