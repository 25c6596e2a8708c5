/* A link learns of a crash from its channel, and of its generation's end from the channel's socket.
 * So neither waits for the supervisor. */
#include "front/exchange/links.h"

#include "base/clock.h"
#include "front/exchange/inbound.h"
#include "front/exchange/outbound.h"

#include <errno.h>
#include <unistd.h>

static struct link *link_of(struct list *entry) {
    return container_of(entry, struct link, entry);
}

/* ---- Opening and closing ---- */

struct link *link_new(struct front_loop *loop, unsigned generation, pid_t pid,
                      union channel_files files) {
    struct link *link = calloc(1, sizeof *link);
    if (!link)
        channel_files_close(files);
    int error = link ? -channel_open_front(&link->channel, files) : ENOMEM;
    if (error) {
        free(link);
        errno = error;
        return NULL;
    }
    link->loop = loop;
    link->generation = generation;
    link->pid = pid;
    link->first_cpu_us = clock_cpu_us();
    link->lane_count =
        (link->channel.board_bytes - sizeof(struct board)) / sizeof(struct lane_counts);
    list_init(&link->outbox);
    return link;
}

void link_free(struct link *link) {
    channel_close(&link->channel);
    request_table_free(&link->table);
    free(link);
}

static void on_closed(uv_handle_t *handle) {
    struct link *link = handle->data;
    if (--link->open_handles == 0)
        link_free(link);
}

static void on_wakeup(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    channel_wait(&((struct link *)poll->data)->channel, 0);
}

static void on_hangup(uv_poll_t *poll, int status, int events) {
    (void)status, (void)events;
    ((struct link *)poll->data)->has_ended = true;
}

static void watch(struct link *link, uv_poll_t *poll, int fd, int events, uv_poll_cb callback) {
    if (uv_poll_init(&link->loop->loop.uv, poll, fd) != 0) {
        link->has_ended = true;
        return;
    }
    poll->data = link;
    link->open_handles++;
    uv_poll_start(poll, events, callback);
}

static void on_watched(struct completion *completion, int result, bool is_last) {
    (void)result;
    struct link *link = container_of(completion, struct link, watching);
    link->was_woken = true;
    link->is_watching = !is_last;
    if (is_last && --link->open_handles == 0)
        link_free(link);
}

/* A wake-up through the uring takes no further system call. */
static void watch_by_uring(struct link *link) {
    if (link->wakeup.data)
        uv_poll_stop(&link->wakeup);
    link->watching.run = on_watched;
    link->is_watching = true;
    link->open_handles++;
    uring_watch(link->loop->sockets.uring, link->channel.files.own_epoll, &link->watching);
}

void link_start(struct link *link) {
    list_append(&link->loop->links, &link->entry);
    watch(link, &link->wakeup, link->channel.files.own_epoll, UV_READABLE, on_wakeup);
    watch(link, &link->hangup, link->channel.files.socket, UV_DISCONNECT, on_hangup);
}

/* ---- Taking requests back ---- */

static void stop_serving(struct link *link) {
    link->is_retired = true;
    if (link->loop->serving == link)
        link->loop->serving = NULL;
}

/* A generation that ends with requests left has either died or been cut at GracefulShutdownTimeout.
 * In a stop, that timeout is also the connections'. */
static void recall_requests(struct link *link) {
    bool is_cut =
        board_of(&link->channel)->is_cut && !link->has_failed && !link->channel.is_damaged;
    bool cuts_connections = link->loop->mode >= (is_cut ? FRONT_STOPPING : FRONT_CUTTING);
    stop_serving(link);
    for (uint32_t i = 0; i < link->table.used; i++) {
        struct exchange *exchange = request_table_at(&link->table, i);
        if (!exchange ||
            (!link->has_ended && exchange->reply.has_begun && !exchange->response.is_streamed))
            continue;
        enum claim claim = channel_withdraw(&link->channel, exchange->name);
        if (claim == CLAIM_BEGUN && !link->has_ended)
            continue;
        if (claim == CLAIM_BEGUN && cuts_connections && !exchange->end) {
            exchange->end = END_FAILED;
            exchange_notify(exchange);
            exchange_unlink(exchange);
        } else {
            inbound_recall(exchange, claim,
                           is_cut ? SERVER_RESTARTING : (struct refusal){.status = 500});
        }
    }
}

static void close_link(struct link *link) {
    struct front *front = link->loop->front;
    if (link->channel.is_damaged)
        front->damaged_generation = link->generation;
    else if (!link->is_retired && link->loop->mode < FRONT_CUTTING)
        front->lost_generation = link->generation;
    uv_async_send(front->wake_main);
    link->has_ended = true;
    recall_requests(link);
    list_remove(&link->entry);
    if (link->wakeup.data)
        uv_close((uv_handle_t *)&link->wakeup, on_closed);
    if (link->hangup.data)
        uv_close((uv_handle_t *)&link->hangup, on_closed);
    if (link->is_watching)
        uring_cancel(link->loop->sockets.uring, &link->watching);
    else if (link->open_handles == 0)
        link_free(link);
}

/* The protocols write bodies straight from the channel, so only what is left needs a copy. */
static void take_batch(struct link *link) {
    for (struct message message; channel_take(&link->channel, &message);)
        if (!inbound_take(link, &message))
            link->channel.is_damaged = true;
    if (!list_empty(&link->loop->borrowers) && !link->channel.is_damaged)
        loop_run_deferred(&link->loop->loop);
    outputs_copy_borrowed(link->loop);
    link->is_in_batch = true;
}

/* What the generation sent before its crash or its end counts, so that is read first. */
static void receive(struct link *link, bool has_failed) {
    link->was_woken = false;
    has_failed |= channel_take_crash(&link->channel);
    channel_stay_awake(&link->channel);
    if (channel_poll(&link->channel))
        take_batch(link);
    link->has_failed |= has_failed;
    if (link->has_ended || link->channel.is_damaged)
        close_link(link);
    else if (has_failed)
        recall_requests(link);
}

/* The generation keeps nothing for an upload from now on, so the next one judges it again. */
static void retire(struct link *link) {
    stop_serving(link);
    link->owes_retire = true;
    for (uint32_t i = 0; i < link->table.used; i++) {
        struct exchange *exchange = request_table_at(&link->table, i);
        if (exchange && exchange->is_parked)
            inbound_take_back_upload(exchange);
    }
}

void links_switch(struct front_loop *loop, unsigned generation) {
    if (loop->serving && loop->serving->generation != generation)
        retire(loop->serving);
    list_each (entry, &loop->links) {
        if (link_of(entry)->generation == generation && !link_of(entry)->is_retired)
            loop->serving = link_of(entry);
    }
}

void links_give_up(struct front_loop *loop, unsigned generation, bool has_ended) {
    list_each (entry, &loop->links) {
        struct link *link = link_of(entry);
        if (generation && link->generation != generation)
            continue;
        link->has_ended |= has_ended;
        link->owes_retire |= !link->is_retired;
        receive(link, !has_ended);
    }
}

/* ---- A turn ---- */

void links_receive(struct front_loop *loop) {
    list_each (entry, &loop->links) {
        receive(link_of(entry), false);
    }
}

/* The store is skipped if it would change nothing, since workers read the same cache line. */
static void publish(_Atomic int64_t *figure, int64_t value) {
    if (atomic_load_explicit(figure, memory_order_relaxed) != value)
        atomic_store_explicit(figure, value, memory_order_relaxed);
}

size_t links_send(struct front_loop *loop) {
    size_t offered = 0;
    list_each (entry, &loop->links) {
        struct board *board = board_of(&link_of(entry)->channel);
        publish(&board->buffered_bytes, loop->front->buffered_bytes);
        publish(&board->open_connections, loop->front->open_connections);
        /* Only now, since the generation counts its large bodies until the front does. */
        if (link_of(entry)->is_in_batch)
            channel_end_batch(&link_of(entry)->channel);
        link_of(entry)->is_in_batch = false;
        offered += outbound_flush(link_of(entry));
    }
    while (!loop->serving && !loop->expects_generation && !list_empty(&loop->waiting)) {
        struct exchange *exchange = container_of(loop->waiting.next, struct exchange, queue);
        exchange_answer_bare(exchange,
                             exchange->refusal.status ? exchange->refusal : SERVER_STOPPING);
    }
    return offered;
}

void links_trim(struct front_loop *loop, int64_t now_ms) {
    list_each (entry, &loop->links) {
        area_trim(&link_of(entry)->channel.own_area, now_ms);
    }
}

/* Only the serving generation is charged. Under -X that time is its own. */
void links_publish_cpu(struct front_loop *loop) {
    struct link *link = loop->serving;
    if (link && link->pid != getpid())
        publish(&board_of(&link->channel)->cpu_us, clock_cpu_us() - link->first_cpu_us);
}

bool links_prepare_to_sleep(struct front_loop *loop) {
    list_each (entry, &loop->links) {
        struct link *link = link_of(entry);
        if (loop->sockets.uring && !link->is_watching)
            watch_by_uring(link);
        if (link->was_woken || link->channel.is_damaged ||
            !channel_prepare_to_sleep(&link->channel))
            return false;
    }
    return true;
}
