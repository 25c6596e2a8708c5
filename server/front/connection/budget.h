/* Bounds what clients can make the front hold by not reading: memory by MaxBufferedResponses, the
 * files of spooled responses, and the descriptors of downloads. Past a bound, responses that have
 * stalled are cut, the oldest first. Those that are being read are cut only if they pass it by
 * themselves, and then the newest first. Only the loop may call these. */
#pragma once

#include "front/connection/connection.h"

/* Something that waits for a client to read. */
struct holder {
    struct list link;     /* in the loop's `holders` while it has bytes */
    struct list download; /* in the loop's `downloads` while it has a file */
    int64_t bytes, spooled_bytes;
    int64_t since_ms; /* when it first had bytes; or 0 */
    int64_t progress_ms;
    const struct connection *connection;
    bool is_extra; /* its file counts in the front's `extra_downloads` */
    /* Must give up the bytes and the file before it returns. */
    void (*cut)(struct holder *holder, const char *why);
};

static inline void holder_init(struct holder *holder, const struct connection *connection,
                               void (*cut)(struct holder *, const char *)) {
    list_init(&holder->link);
    list_init(&holder->download);
    holder->connection = connection;
    holder->cut = cut;
}

static inline void budget_note_progress(const struct front_loop *loop, struct holder *holder) {
    holder->progress_ms = front_now_ms(loop);
    if (!holder->since_ms)
        holder->since_ms = holder->progress_ms;
}

/* `bytes` may be negative. */
static inline void budget_charge(struct front_loop *loop, struct holder *holder, int64_t bytes) {
    if (holder->bytes == 0) {
        budget_note_progress(loop, holder);
        list_append(&loop->holders, &holder->link);
    }
    holder->bytes += bytes;
    loop->unreported_bytes += bytes;
    if (holder->bytes == 0)
        list_remove(&holder->link);
}

/* Counts a descriptor, of a file in SpoolDir unless `spooled_bytes` is 0. False if no room can be
 * made for it. */
bool budget_add_download(struct front_loop *loop, struct holder *holder, int64_t spooled_bytes);
void budget_remove_download(struct front_loop *loop, struct holder *holder);

/* Call it in each turn, once the clients have been offered what there is. */
void budget_enforce(struct front_loop *loop);
