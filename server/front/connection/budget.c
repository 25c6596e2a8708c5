/* The totals are the whole front's, but each loop can cut only its own clients. So a loop cuts
 * while a total is past its bound and the loop has more than an even share of that. */
#include "front/connection/budget.h"

#include "base/log.h"

#include <sys/param.h>

enum {
    LEAST_SPOOL_BYTES = 256 << 20,
    SPOOL_PER_BUFFERED_BYTE = 16,

    /* How long a client may take nothing before it counts as stalled. */
    LEAST_PAUSE_FOR_BYTES_MS = 100,
    LEAST_PAUSE_FOR_FILE_MS = 1000,
    MOST_PAUSE_MS = 10000,

    REVIEW_PERIOD_MS = 25, /* while a bound is passed, since a review walks all holders */
    DOWNLOADS_SEARCHED = 64,
};

/* ---- Stalls ---- */

/* A slow client's progress shows only in steps of a TCP window. So the longer it has been reading,
 * the longer it may pause. */
static bool has_paused_too_long(const struct holder *holder, int64_t now_ms, int64_t least_ms) {
    int64_t earned_ms = 2 * (holder->progress_ms - holder->since_ms);
    return now_ms - holder->progress_ms >= MIN(MAX(earned_ms, least_ms), MOST_PAUSE_MS);
}

/* A full socket reports room only after megabytes have left, so the kernel is asked too. */
static bool has_stalled(struct holder *holder, int64_t now_ms, int64_t least_ms) {
    const struct socket *socket = &holder->connection->socket;
    if (socket->is_full && has_paused_too_long(holder, now_ms, least_ms))
        holder->progress_ms = MAX(holder->progress_ms, now_ms - socket_quiet_ms(socket));
    return has_paused_too_long(holder, now_ms, least_ms);
}

static void cut(struct holder *holder, const char *why) {
    static _Atomic int64_t next_log_ms;
    if (log_is_due(&next_log_ms))
        log_core(LEVEL_WARN, "%s; cutting responses, first those that have stalled", why);
    holder->cut(holder, why);
}

/* ---- Downloads. Half of their descriptors are shared out among the loops, and half go to
 * whichever loop needs them. ---- */

static bool take_descriptor(struct front_loop *loop, struct holder *holder) {
    struct front *front = loop->front;
    int64_t half = loop->setup->descriptor_limit / 8;
    if (!has_descriptor_for_file(loop))
        return false;
    holder->is_extra = loop->download_count >= half / (int64_t)front->loop_count;
    if (!holder->is_extra) {
        loop->download_count++;
    } else if (++front->extra_downloads > half) {
        front->extra_downloads--;
        return false;
    }
    front->downloads++;
    return true;
}

/* One that has stalled; or else one whose client has far more requests than the newcomer's; or
 * NULL. Those that are spared go to the end, so that the next search goes on from here. */
static struct holder *download_to_cut(struct front_loop *loop, const struct holder *newcomer) {
    struct holder *greedy = NULL;
    for (int i = 0; i < DOWNLOADS_SEARCHED && !list_empty(&loop->downloads); i++) {
        struct holder *holder = container_of(loop->downloads.next, struct holder, download);
        if (has_stalled(holder, front_now_ms(loop), LEAST_PAUSE_FOR_FILE_MS))
            return holder;
        if (holder->connection->busy > 2 * newcomer->connection->busy &&
            (!greedy || holder->progress_ms < greedy->progress_ms))
            greedy = holder;
        list_append(&loop->downloads, list_remove(&holder->download));
    }
    return greedy;
}

bool budget_add_download(struct front_loop *loop, struct holder *holder, int64_t spooled_bytes) {
    while (!take_descriptor(loop, holder)) {
        struct holder *victim = download_to_cut(loop, holder);
        if (!victim)
            return false;
        cut(victim, "downloads hold all the file descriptors that they may");
    }
    holder->spooled_bytes = spooled_bytes;
    budget_note_progress(loop, holder);
    loop->held[HELD_IN_SPOOL].bytes += spooled_bytes;
    loop->front->spooled_bytes += spooled_bytes;
    list_append(&loop->downloads, &holder->download);
    return true;
}

void budget_remove_download(struct front_loop *loop, struct holder *holder) {
    list_remove(&holder->download);
    loop->front->downloads--;
    loop->front->spooled_bytes -= holder->spooled_bytes;
    loop->held[HELD_IN_SPOOL].bytes -= holder->spooled_bytes;
    holder->spooled_bytes = 0;
    if (holder->is_extra)
        loop->front->extra_downloads--;
    else
        loop->download_count--;
}

/* ---- Bytes ---- */

struct bound {
    enum held_in place;
    const _Atomic int64_t *total;
    int64_t limit;
    const char *why;
};

static void report_bytes(struct front_loop *loop) {
    if (!loop->unreported_bytes)
        return;
    loop->held[HELD_IN_MEMORY].bytes += loop->unreported_bytes;
    loop->front->buffered_bytes += loop->unreported_bytes;
    loop->unreported_bytes = 0;
}

static int64_t bytes_of(const struct holder *holder, const struct bound *bound) {
    return bound->place == HELD_IN_MEMORY ? holder->bytes : holder->spooled_bytes;
}

/* One that is too new to have stalled is neither that nor being read. */
static bool is_being_read(struct holder *holder, int64_t now_ms) {
    return now_ms - holder->since_ms >= LEAST_PAUSE_FOR_BYTES_MS &&
           !has_stalled(holder, now_ms, LEAST_PAUSE_FOR_BYTES_MS);
}

/* What the whole front holds for clients that read, as of each loop's last review. */
static int64_t all_being_read(const struct front *front, const struct bound *bound) {
    int64_t bytes = 0;
    for (size_t i = 0; i < front->loop_count; i++)
        bytes += front->loops[i].held[bound->place].being_read;
    return bytes;
}

static void count_readers(struct front_loop *loop, const struct bound *bound) {
    int64_t bytes = 0;
    list_each (link, &loop->holders) {
        struct holder *holder = container_of(link, struct holder, link);
        if (bytes_of(holder, bound) > 0 && is_being_read(holder, front_now_ms(loop)))
            bytes += bytes_of(holder, bound);
    }
    loop->held[bound->place].being_read = bytes;
}

/* The loops share what the readers leave of the limit. */
static void cut_stalled(struct front_loop *loop, const struct bound *bound) {
    const struct held *held = &loop->held[bound->place];
    int64_t share =
        (bound->limit - all_being_read(loop->front, bound)) / (int64_t)loop->front->loop_count;
    list_each (link, &loop->holders) {
        struct holder *holder = container_of(link, struct holder, link);
        if (*bound->total <= bound->limit || held->bytes - held->being_read <= share)
            return;
        if (bytes_of(holder, bound) > 0 &&
            has_stalled(holder, front_now_ms(loop), LEAST_PAUSE_FOR_BYTES_MS))
            cut(holder, bound->why);
        report_bytes(loop);
    }
}

/* The last one is spared, so that a response larger than the limit can be sent at all. */
static void cut_readers(struct front_loop *loop, const struct bound *bound) {
    struct held *held = &loop->held[bound->place];
    for (struct list *link = loop->holders.previous; link != &loop->holders;) {
        struct holder *holder = container_of(link, struct holder, link);
        int64_t bytes = bytes_of(holder, bound);
        link = link->previous;
        if (held->being_read <= bound->limit / (int64_t)loop->front->loop_count ||
            all_being_read(loop->front, bound) <= bound->limit)
            return;
        if (bytes == 0 || bytes >= held->being_read || !is_being_read(holder, front_now_ms(loop)))
            continue;
        held->being_read -= bytes;
        cut(holder, bound->why);
        report_bytes(loop);
    }
}

static void enforce(struct front_loop *loop, const struct bound *bound) {
    struct held *held = &loop->held[bound->place];
    if (*bound->total <= bound->limit) {
        if (held->being_read)
            held->being_read = 0;
    } else if (front_now_ms(loop) - held->reviewed_ms >= REVIEW_PERIOD_MS) {
        held->reviewed_ms = front_now_ms(loop);
        count_readers(loop, bound);
        cut_stalled(loop, bound);
        cut_readers(loop, bound);
    }
}

void budget_enforce(struct front_loop *loop) {
    int64_t limit = loop->config->limits.buffered_responses;
    report_bytes(loop);
    enforce(loop, &(struct bound){HELD_IN_MEMORY, &loop->front->buffered_bytes, limit,
                                  "unread responses fill MaxBufferedResponses"});
    enforce(loop, &(struct bound){HELD_IN_SPOOL, &loop->front->spooled_bytes,
                                  MAX(LEAST_SPOOL_BYTES, SPOOL_PER_BUFFERED_BYTE * limit),
                                  "unread responses fill their share of SpoolDir"});
}
