/* The totals are the whole front's, but each loop can cut only its own clients. So a loop cuts
 * while a total is past its bound and the loop has more than an even share of that. */
#include "front/exchange/budget.h"

#include "base/log.h"

#include <sys/param.h>

enum {
    /* A client counts as stalled after this long without progress. */
    STALLED_FOR_MEMORY_MS = 100,
    STALLED_FOR_FILE_MS = 1000,
};

static struct holder *first_download(struct front_loop *loop) {
    return list_empty(&loop->downloads)
               ? NULL
               : container_of(loop->downloads.next, struct holder, download);
}

static void cut(struct holder *holder, const char *why) {
    static _Atomic int64_t next_log_ms;
    if (log_is_due(&next_log_ms))
        log_core(LEVEL_WARN, "%s; cutting the responses that have stalled longest", why);
    holder->cut(holder, why);
}

void budget_note_progress(struct front_loop *loop, struct holder *holder) {
    holder->progress_ms = front_now_ms(loop);
    if (!list_empty(&holder->link))
        list_append(&loop->holders, list_remove(&holder->link));
    if (!list_empty(&holder->download))
        list_append(&loop->downloads, list_remove(&holder->download));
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

/* A client with many downloads gives way to one with few, even before it counts as stalled. */
bool budget_add_download(struct front_loop *loop, struct holder *holder, int64_t spooled_bytes) {
    while (!take_descriptor(loop, holder)) {
        struct holder *oldest = first_download(loop);
        if (!oldest || (front_now_ms(loop) - oldest->progress_ms < STALLED_FOR_FILE_MS &&
                        *oldest->siblings <= 2 * *holder->siblings))
            return false;
        cut(oldest, "downloads hold all the file descriptors that they may");
    }
    holder->spooled_bytes = spooled_bytes;
    holder->progress_ms = front_now_ms(loop);
    loop->front->spooled_bytes += spooled_bytes;
    list_append(&loop->downloads, &holder->download);
    return true;
}

void budget_remove_download(struct front_loop *loop, struct holder *holder) {
    list_remove(&holder->download);
    loop->front->downloads--;
    loop->front->spooled_bytes -= holder->spooled_bytes;
    if (holder->is_extra)
        loop->front->extra_downloads--;
    else
        loop->download_count--;
}

/* ---- Bytes ---- */

static void report_bytes(struct front_loop *loop) {
    loop->buffered_bytes += loop->unreported_bytes;
    if (loop->unreported_bytes)
        loop->front->buffered_bytes += loop->unreported_bytes;
    loop->unreported_bytes = 0;
}

static void enforce_on_memory(struct front_loop *loop, int64_t limit) {
    for (report_bytes(loop); loop->buffered_bytes > limit / (int64_t)loop->front->loop_count &&
                             loop->front->buffered_bytes > limit;
         report_bytes(loop)) {
        struct holder *oldest = container_of(loop->holders.next, struct holder, link);
        if (front_now_ms(loop) - oldest->progress_ms < STALLED_FOR_MEMORY_MS)
            return;
        cut(oldest, "unread responses fill MaxBufferedResponses");
    }
}

static void enforce_on_spool(struct front_loop *loop, int64_t limit) {
    list_each (link, &loop->downloads) {
        struct holder *holder = container_of(link, struct holder, download);
        if (loop->front->spooled_bytes <= limit ||
            front_now_ms(loop) - holder->progress_ms < STALLED_FOR_MEMORY_MS)
            return;
        if (holder->spooled_bytes > 0)
            cut(holder, "unread responses fill their share of SpoolDir");
    }
}

void budget_enforce(struct front_loop *loop) {
    int64_t limit = loop->config->limits.buffered_responses;
    enforce_on_memory(loop, limit);
    enforce_on_spool(loop, MAX(LEAST_SPOOL_BYTES, SPOOL_PER_BUFFERED_BYTE * limit));
}
