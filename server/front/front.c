/* The main thread gives the loops an order and waits for them. A loop never blocks, so that is
 * brief, and afterwards no loop uses what the order has replaced. */
#include "front/front.h"

#include "base/clock.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/must.h"
#include "front/configs.h"
#include "front/exchange/access_log.h"
#include "front/exchange/links.h"
#include "front/exchange/log_files.h"
#include "front/io/socket_set.h"
#include "front/loops.h"
#include "http/parser.h"
#include "http/request_id.h"
#include "ipc/report_head.h"
#include "tls/tickets.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <sys/param.h>

enum {
    TICK_MS = 250
};

/* ---- Orders ---- */

static struct order {
    void (*obey)(struct front_loop *loop, const struct order *order);
    unsigned generation;
    bool has_ended;
    enum front_mode mode;
    struct front_config *setup;
    struct listeners *listeners;
    const struct listeners *kept;
    struct link **links;
} current_order;

static sem_t obeyed;

static void on_order(struct callback *callback) {
    current_order.obey(container_of(callback, struct front_loop, order), &current_order);
    sem_post(&obeyed);
}

static void order_loops(struct front *front, size_t count, struct order order) {
    current_order = order;
    for (size_t i = 0; i < count; i++)
        loop_post(&front->loops[i].loop, &front->loops[i].order);
    for (size_t i = 0; i < count; i++)
        while (sem_wait(&obeyed) != 0)
            continue;
}

static void order_all(struct front_main *self, struct order order) {
    order_loops(&self->front, self->front.loop_count, order);
}

static void obey_connect(struct front_loop *loop, const struct order *order) {
    link_start(order->links[loop->index]);
}

static void obey_switch(struct front_loop *loop, const struct order *order) {
    if (order->setup)
        front_loop_set_config(loop, order->setup);
    links_switch(loop, order->generation);
}

static void obey_listen(struct front_loop *loop, const struct order *order) {
    acceptor_close(&loop->front->acceptor, order->kept);
    if (order->listeners)
        acceptor_listen(&loop->front->acceptor, order->listeners);
}

static void obey_give_up(struct front_loop *loop, const struct order *order) {
    links_give_up(loop, order->generation, order->has_ended);
}

static void obey_no_generation(struct front_loop *loop, const struct order *order) {
    (void)order;
    loop->expects_generation = false;
}

static void obey_mode(struct front_loop *loop, const struct order *order) {
    front_loop_set_mode(loop, order->mode);
    if (order->mode == FRONT_CUTTING)
        links_give_up(loop, 0, true);
}

static void obey_end(struct front_loop *loop, const struct order *order) {
    (void)order;
    links_give_up(loop, 0, true);
    socket_set_end(&loop->sockets);
    loop_stop(&loop->loop);
}

/* ---- The main thread's own work ---- */

static void renew_tickets(struct front_main *self, const struct front_config *setup) {
    if (setup && setup->tls.first)
        tickets_renew(self->tickets, clock_ms());
}

static void free_old_configs(struct front_main *self) {
    list_each (link, &self->old_configs) {
        struct front_config *old = container_of(link, struct front_config, link);
        if (old->handshakes == 0)
            front_config_free(old);
    }
    log_files_tidy();
}

static void on_tick(uv_timer_t *timer) {
    struct front_main *self = container_of(timer, struct front_main, tick);
    executor_tick(self->front.disk_threads);
    renew_tickets(self, self->current);
    free_old_configs(self);
    heap_tick();
}

static void on_wake(uv_async_t *handle) {
    struct front_main *self = container_of(handle, struct front_main, wake);
    self->on_progress(self);
}

bool front_open(struct front_main *self, uv_loop_t *uv, size_t loop_count,
                struct diagnostics *diag) {
    struct front *front = &self->front;
    parser_prepare();
    request_ids_seed();
    sem_init(&obeyed, 0, 0);
    list_init(&self->old_configs);
    uv_timer_init(uv, &self->tick);
    uv_timer_init(uv, &self->deadline);
    uv_timer_start(&self->tick, on_tick, TICK_MS, TICK_MS);
    self->is_open = true;
    front->wake_main = &self->wake;
    front->last_grant_ms = clock_ms();
    front->loops = must(calloc(loop_count, sizeof *front->loops));
    front->disk_threads = executor_create_internal("disk");
    int error = uv_async_init(uv, &self->wake, on_wake);
    while (!error && front->loop_count < loop_count) {
        struct front_loop *loop = &front->loops[front->loop_count];
        if ((error = front_loop_init(loop, front, front->loop_count)))
            break;
        callback_init(&loop->order, on_order);
        if ((error = loop_start(&loop->loop)))
            front_loop_free(loop);
        front->loop_count += !error;
    }
    return !error || diag_add(diag, NOWHERE, "cannot start %zu event loops (IOThreads): %s",
                              loop_count, uv_strerror(error));
}

/* ---- Generations ---- */

bool front_connect(struct front_main *self, unsigned generation, pid_t pid,
                   const union channel_files *files, struct diagnostics *diag) {
    struct front *front = &self->front;
    struct link **links = calloc(front->loop_count, sizeof(struct link *));
    int error = links ? 0 : ENOMEM;
    for (size_t i = 0; i < front->loop_count; i++) {
        if (error)
            channel_files_close(files[i]);
        else if (!(links[i] = link_new(&front->loops[i], generation, pid, files[i])))
            error = errno;
    }
    if (!error)
        order_all(self, (struct order){obey_connect, .links = links});
    for (size_t i = 0; error && links && i < front->loop_count && links[i]; i++)
        link_free(links[i]);
    free(links);
    return !error ||
           diag_add(diag, NOWHERE, "the front cannot open its channels: %s", strerror(error));
}

/* The listeners change last, since every loop needs a config before it gets a connection. */
void front_switch(struct front_main *self, unsigned generation, struct front_config *setup) {
    struct front_config *old = self->current;
    renew_tickets(self, setup);
    order_all(self, (struct order){obey_switch, .generation = generation, .setup = setup});
    if (!setup)
        return;
    self->current = setup;
    if (self->mode < FRONT_RETIRING)
        order_loops(
            &self->front, 1,
            (struct order){obey_listen, .listeners = setup->listeners, .kept = setup->listeners});
    else
        listeners_free(setup->listeners);
    setup->listeners = NULL;
    if (!old)
        return;
    access_logs_close(old->logs);
    old->logs = NULL;
    list_append(&self->old_configs, &old->link);
    free_old_configs(self);
}

void front_give_up(struct front_main *self, unsigned generation, bool has_ended) {
    order_all(self, (struct order){obey_give_up, .generation = generation, .has_ended = has_ended});
}

void front_expect_no_generation(struct front_main *self) {
    order_all(self, (struct order){.obey = obey_no_generation});
}

/* ---- Draining ---- */

static void on_deadline(uv_timer_t *timer) {
    struct front_main *self = container_of(timer, struct front_main, deadline);
    front_set_mode(self, self->stop_ms ? FRONT_CUTTING : FRONT_STOPPING, NULL);
}

/* Returns when it is due, or 0. */
static int64_t start_deadline(struct front_main *self) {
    int64_t timeout_ms = self->current ? self->current->config->lifecycle.graceful_timeout_ms : 0;
    uv_update_time(self->deadline.loop);
    if (timeout_ms > 0)
        uv_timer_start(&self->deadline, on_deadline, (uint64_t)timeout_ms, 0);
    return timeout_ms > 0 ? clock_ms() + timeout_ms : 0;
}

void front_set_mode(struct front_main *self, enum front_mode mode, const struct listeners *kept) {
    int64_t open = self->front.open_connections;
    if (mode <= self->mode)
        return;
    self->mode = mode;
    if (mode == FRONT_CUTTING && open > 0)
        log_core(LEVEL_WARN, "the drain is over; cutting the connections that are left: %" PRId64,
                 open);
    if (mode >= FRONT_RETIRING)
        order_loops(&self->front, MIN(self->front.loop_count, 1),
                    (struct order){obey_listen, .kept = kept});
    if (mode == FRONT_RETIRING)
        start_deadline(self);
    order_all(self, (struct order){obey_mode, .mode = mode});
}

void front_stop(struct front_main *self) {
    uv_timer_t *deadline = &self->deadline;
    if (!self->stop_ms) {
        uv_timer_stop(deadline);
        self->stop_ms = start_deadline(self);
    }
    front_set_mode(self, FRONT_STOPPING, NULL);
}

/* Only a connection starts a job, so the loads are read first. */
bool front_is_drained(struct front_main *self) {
    bool is_drained = self->mode >= FRONT_RETIRING;
    for (size_t i = 0; i < self->front.loop_count; i++)
        is_drained &= self->front.loops[i].load == 0 && self->front.loops[i].disk.jobs == 0;
    return is_drained;
}

void front_close(struct front_main *self) {
    struct front *front = &self->front;
    if (!self->is_open)
        return;
    uv_timer_stop(&self->tick);
    uv_timer_stop(&self->deadline);
    front_set_mode(self, FRONT_CUTTING, NULL);
    order_all(self, (struct order){.obey = obey_end});
    for (size_t i = 0; i < front->loop_count; i++)
        front_loop_free(&front->loops[i]);
    executor_destroy(front->disk_threads);
    free(front->loops);
    front->loop_count = 0;
    front_config_free(self->current);
    log_files_flush();
    free_old_configs(self);
}

/* ---- Reports ---- */

int64_t front_oldest_sweep_ms(struct front_main *self) {
    int64_t oldest_ms = INT64_MAX;
    for (size_t i = 0; i < self->front.loop_count; i++)
        oldest_ms = earlier(oldest_ms, self->front.loops[i].loop.swept_ms);
    return oldest_ms;
}

static json_t *describe_certificates(const struct tls_contexts *tls) {
    json_t *all = json_object();
    for (size_t i = 0; tls->first && i < tls->config->host_count; i++) {
        const int64_t *expiries_ms = tls->hosts[i].expiries_ms;
        for (size_t j = 0; j < MAX_CERTIFICATES && expiries_ms[j]; j++)
            json_put_by_text(all, tls->config->hosts[i].tls.certificates[j].text,
                             json_pack("{s:I}", "expiry_time_ms", (json_int_t)expiries_ms[j]));
    }
    return all;
}

json_t *front_report(struct front_main *self) {
    const struct front *front = &self->front;
    if (!self->current)
        return json_object();
    json_t *own = json_pack("{s:i, s:o}", "pid", getpid(), "process", describe_process(0));
    json_put_integer(own, "buffered_response_bytes", front->buffered_bytes);
    json_put_integer(own, "spooled_response_bytes", front->spooled_bytes);
    json_put_integer(own, "buffered_body_bytes", front->granted_bytes + front->ungranted_bytes);
    json_put_integer(own, "downloads", front->downloads);
    return json_pack("{s:o, s:{s:I, s:I, s:I}, s:o, s:I}", "front", own, "connections", "open",
                     (json_int_t)front->open_connections, "accepted", (json_int_t)front->accepted,
                     "limit", (json_int_t)self->current->connection_limit, "certificates",
                     describe_certificates(&self->current->tls), "dropped_log_lines",
                     (json_int_t)log_files_dropped());
}
