/* A turn reads what the generations have sent, lets the protocols write it, and then offers all new
 * requests at once, so that they cost one wake-up. */
#include "front/loops.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/must.h"
#include "front/exchange/exchange.h"
#include "front/exchange/links.h"
#include "front/http2/memory.h"
#include "front/io/socket_set.h"
#include "front/io/tls.h"
#include "front/opening.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/param.h>

enum {
    SPARE_EXCHANGES = 256,
    SPARE_SEND_QUEUES = 128,
    /* A connection that has idled for less may well have its next request on the way. */
    IDLE_BEFORE_EVICTION_MS = 1000,
};

static struct front *front_of(struct acceptor *acceptor) {
    return container_of(acceptor, struct front, acceptor);
}

/* ---- Making room ---- */

static struct connection *longest_idle(struct front_loop *loop) {
    return list_empty(&loop->idle) ? NULL : container_of(loop->idle.next, struct connection, idle);
}

static void note_longest_idle(struct front_loop *loop) {
    loop->idle_since_ms = longest_idle(loop) ? longest_idle(loop)->since_ms : INT64_MAX;
}

/* One whose last response is still in the kernel is passed over, since it could not close at once.
 */
static void on_make_room(struct callback *callback) {
    struct front_loop *loop = container_of(callback, struct front_loop, make_room);
    list_each (link, &loop->idle) {
        struct connection *connection = container_of(link, struct connection, idle);
        if (front_now_ms(loop) - connection->since_ms < IDLE_BEFORE_EVICTION_MS)
            break;
        list_remove(link);
        if (socket_is_sending(&connection->socket))
            continue;
        connection->must_leave = true;
        connection_look(connection);
        break;
    }
    note_longest_idle(loop);
}

/* ---- Accepting, on the first loop ---- */

static bool has_room(struct acceptor *acceptor, bool is_last_chance) {
    const struct front_loop *loop = front_loop_of(acceptor->loop);
    return spare_descriptors(loop) > 0 &&
           (is_last_chance || loop->front->open_connections < loop->setup->connection_limit);
}

static void on_full(struct acceptor *acceptor) {
    struct front *front = front_of(acceptor);
    struct front_loop *first = &front->loops[0], *oldest = first;
    for (size_t i = 1; i < front->loop_count; i++)
        if (front->loops[i].idle_since_ms < oldest->idle_since_ms)
            oldest = &front->loops[i];
    if (oldest->idle_since_ms <= front_now_ms(first) - IDLE_BEFORE_EVICTION_MS)
        loop_post(&oldest->loop, &oldest->make_room);
    if (!log_is_due(&acceptor->next_log_ms))
        return;
    if (spare_descriptors(first) <= 0)
        log_core(LEVEL_ERROR,
                 "accepting pauses at %" PRId64 " connections: the limit of %" PRId64
                 " file descriptors allows no more; raise it (ulimit -n, LimitNOFILE)",
                 atomic_load(&front->open_connections), first->setup->descriptor_limit);
    else
        log_core(LEVEL_WARN,
                 "accepting pauses at %" PRId64
                 " connections (MaxConnections), unless an idle one makes room",
                 first->setup->connection_limit);
}

/* Each connection goes to the loop that has the fewest. */
static bool on_accept(struct acceptor *acceptor, int fd, const union address *peer,
                      const struct listener *listener) {
    struct front *front = front_of(acceptor);
    size_t first = front->next_loop++;
    struct front_loop *best = &front->loops[first % front->loop_count];
    for (size_t i = 1; i < front->loop_count; i++) {
        struct front_loop *loop = &front->loops[(first + i) % front->loop_count];
        if (loop->load < best->load)
            best = loop;
    }
    return connection_start(best, fd, peer, listener->is_secure, listener->set->serial, &OPENING);
}

static void on_resume_accepting(struct callback *callback) {
    acceptor_resume(&container_of(callback, struct front_loop, resume_accepting)->front->acceptor);
}

/* ---- Turns and sweeps ---- */

static bool before_poll(struct loop *base) {
    struct front_loop *loop = front_loop_of(base);
    socket_set_poll(&loop->sockets);
    links_receive(loop);
    loop_run_deferred(base);
    if (loop->config)
        budget_enforce(loop);
    size_t offered = links_send(loop);
    send_queues_flush(&loop->sockets);
    busy_meter_update(&base->busy_meter, loop->requests, base->now_us);
    /* A loop that yields stays awake, so no response has to pay for waking it. */
    if (base->busy_meter.is_busy && offered > 1)
        sched_yield();
    if (loop->mode >= FRONT_RETIRING && loop->load == 0 && loop->disk.jobs == 0)
        uv_async_send(loop->front->wake_main);
    return socket_set_may_sleep(&loop->sockets) && links_prepare_to_sleep(loop);
}

static enum loop_wait wait_for_events(struct loop *base, int timeout_ms) {
    struct uring *uring = front_loop_of(base)->sockets.uring;
    return uring ? uring_wait(uring, timeout_ms) : WAIT_DECLINED;
}

static void sweep(struct loop *base, int64_t now_ms) {
    struct front_loop *loop = front_loop_of(base);
    list_each (link, &loop->connections) {
        struct connection *connection = container_of(link, struct connection, link);
        if (connection->protocol->sweep(connection, now_ms))
            connection_schedule(connection);
        tls_sweep(&connection->socket, now_ms);
    }
    note_longest_idle(loop);
    links_trim(loop, now_ms);
    /* Spares that are left from a burst lie all over the heap, and keep its pages. */
    bool is_quiet = loop->requests == loop->swept_requests;
    loop->swept_requests = loop->requests;
    exchanges_trim(loop, is_quiet ? 0 : SPARE_EXCHANGES);
    send_queues_trim(&loop->sockets, is_quiet ? 0 : SPARE_SEND_QUEUES);
    if (is_quiet)
        http2_free_spares();
    if (loop->index > 0)
        return;
    acceptor_resume(&loop->front->acceptor);
    links_publish_cpu(loop);
}

/* ---- Orders ---- */

static int64_t shortest_timeout_ms(const struct connection_config *limits) {
    const struct read_timeout *stages[] = {&limits->handshake_timeout, &limits->head_timeout,
                                           &limits->body_timeout};
    int64_t shortest_ms = MIN(limits->timeout_ms, limits->keep_alive_timeout_ms);
    for (size_t i = 0; i < array_length(stages); i++)
        if (stages[i]->initial_ms > 0)
            shortest_ms = MIN(shortest_ms, stages[i]->initial_ms);
    return shortest_ms;
}

static void choose_transport(struct front_loop *loop, bool wants_uring) {
    loop->sockets.uring = wants_uring ? uring_new(&loop->loop) : NULL;
    if (wants_uring && !loop->sockets.uring)
        log_core(LEVEL_INFO, "io-%zu uses epoll, since io_uring is not available: %s",
                 loop->index + 1, strerror(errno));
    else if (loop->index == 0)
        log_core(LEVEL_INFO, "the front uses %s", wants_uring ? "io_uring" : "epoll");
}

void front_loop_set_config(struct front_loop *loop, struct front_config *setup) {
    if (!loop->setup)
        choose_transport(loop, setup->config->connections.uses_uring);
    loop->setup = setup;
    loop->config = setup->config;
    loop_set_sweep_period(&loop->loop,
                          tick_period_ms(shortest_timeout_ms(&loop->config->connections)));
}

void front_loop_set_mode(struct front_loop *loop, enum front_mode mode) {
    loop->mode = mode;
    if (mode < FRONT_RETIRING)
        return;
    list_each (link, &loop->connections) {
        struct connection *connection = container_of(link, struct connection, link);
        connection->is_closing |= mode == FRONT_CUTTING;
        connection_look(connection);
    }
}

/* ---- Its life ---- */

int front_loop_init(struct front_loop *loop, struct front *front, size_t index) {
    static const struct loop_ops OPS = {"io", before_poll, sweep, wait_for_events};
    *loop = (struct front_loop){.front = front,
                                .index = index,
                                .disk = {.loop = &loop->loop, .executor = front->disk_threads},
                                .expects_generation = true,
                                .idle_since_ms = INT64_MAX};
    int error = loop_init(&loop->loop, &OPS, (unsigned)index + 1);
    if (error)
        return error;
    socket_set_init(&loop->sockets, &loop->loop);
    loop->frames = must(malloc(FRAMES_BYTES));
    list_init(&loop->connections);
    list_init(&loop->idle);
    list_init(&loop->links);
    list_init(&loop->waiting);
    list_init(&loop->borrowers);
    list_init(&loop->holders);
    list_init(&loop->downloads);
    callback_init(&loop->make_room, on_make_room);
    callback_init(&loop->resume_accepting, on_resume_accepting);
    if (index == 0)
        front->acceptor = (struct acceptor){
            .loop = &loop->loop, .has_room = has_room, .on_full = on_full, .on_accept = on_accept};
    return 0;
}

void front_loop_free(struct front_loop *loop) {
    loop_free(&loop->loop);
    exchanges_trim(loop, 0);
    socket_set_free(&loop->sockets);
    free(loop->frames);
}
