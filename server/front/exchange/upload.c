/* Counts a body's bytes, and spools a large body while the next bytes are read. */
#include "front/exchange/upload.h"

#include "base/files.h"
#include "base/log.h"
#include "executor/close_later.h"
#include "http/over_limit.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALL_BODY_BYTES = 64 << 10,    /* needs no grant, and is read before the verdict */
    MEMORY_BYTES = 256 << 10,       /* a larger body is spooled, unless it gets a block */
    ROOM_BYTES = 1 << 20,           /* for one read */
    STREAM_AHEAD_BYTES = 128 << 10, /* of its handler */
    LEAST_RESERVE_BYTES = 16 << 20,
    CREDIT_TIMEOUTS = 3, /* MinRate's credit is capped at this many times the first timeout */
    RESERVE_GRACE_MS = 1000,
};

static const struct refusal NO_ROOM = {503, "the body does not fit in MaxBufferedBodies"};

struct spool {
    struct disk_job job;
    struct upload *upload; /* NULL once that has been freed */
    struct front *front;
    bool is_busy, is_last;

    /* A disk thread has these while `is_busy`. */
    struct buffer bytes;
    int fd, error;
    char folder[];
};

static int64_t store_limit(const struct upload *upload) {
    return upload->loop->config->limits.buffered_bodies;
}

static void refuse(struct upload *upload, struct refusal refusal) {
    if (!upload->refusal.status)
        upload->refusal = refusal;
}

static void refuse_for_room(struct upload *upload) {
    static _Atomic int64_t next_log_ms;
    if (log_is_due(&next_log_ms))
        log_core(LEVEL_WARN, "request bodies fill MaxBufferedBodies; further ones get 503");
    refuse(upload, NO_ROOM);
}

/* ---- Counting ---- */

static void count_ungranted(struct upload *upload) {
    int64_t held = (int64_t)(upload->mode == UPLOAD_COLLECTED ? upload->size : upload->bytes.size);
    int64_t ungranted = MAX(held - upload->granted, 0);
    if (ungranted != upload->ungranted)
        upload->loop->front->ungranted_bytes += ungranted - upload->ungranted;
    upload->ungranted = ungranted;
}

/* Of a body of unknown size, only the next byte is known. */
static int64_t still_needed(const struct upload *upload) {
    int64_t size = (int64_t)upload->size;
    int64_t all = upload->declared_size ? (int64_t)upload->declared_size : size + 1;
    return MIN(all, MAX(store_limit(upload), size)) - upload->granted;
}

/* Bodies of unknown size stop at half the store, and one at a time goes on past it. Otherwise they
 * could fill it together, with none of them whole. */
static int64_t room_for(struct upload *upload, int64_t total) {
    int64_t limit = store_limit(upload);
    if (!upload->declared_size && total > limit / 2 && !upload->goes_first)
        upload->goes_first = !atomic_exchange(&upload->loop->front->has_first_upload, true);
    return upload->declared_size || upload->goes_first ? limit : limit / 2;
}

static void make_way(struct upload *upload) {
    if (upload->goes_first)
        upload->loop->front->has_first_upload = upload->goes_first = false;
}

/* Grants only what has come, so that a body that is merely promised takes no room. */
static bool may_grow(struct upload *upload) {
    struct front *front = upload->loop->front;
    int64_t needed = still_needed(upload), granted = front->granted_bytes;
    int64_t step = (int64_t)upload->size - upload->granted;
    do {
        if (granted + needed > room_for(upload, granted + needed))
            return false;
    } while (!atomic_compare_exchange_weak(&front->granted_bytes, &granted, granted + step));
    upload->granted += step;
    if (step > 0)
        front->last_grant_ms = front_now_ms(upload->loop);
    count_ungranted(upload);
    return true;
}

static bool is_small(const struct upload *upload) {
    return upload->declared_size <= SMALL_BODY_BYTES && upload->size <= SMALL_BODY_BYTES;
}

/* ---- Spooling ---- */

static void write_bytes(struct disk_job *job) {
    struct spool *spool = container_of(job, struct spool, job);
    if (spool->fd < 0)
        spool->fd = open_nameless(spool->folder, "eagerd-body");
    spool->error = spool->fd < 0
                       ? -spool->fd
                       : -write_all(spool->fd, spool->bytes.data, spool->bytes.size, NULL);
    if (!spool->error && spool->is_last)
        spool->error = -write_all(spool->fd, "", 1, NULL);
}

static void spool_free(struct spool *spool) {
    close_later(spool->front->disk_threads, spool->fd);
    spool->front->spooled_uploads--;
    free(spool);
}

static void spool_if_due(struct upload *upload);

static void on_written(struct disk_job *job) {
    static _Atomic int64_t next_log_ms;
    struct spool *spool = container_of(job, struct spool, job);
    struct upload *upload = spool->upload;
    spool->is_busy = false;
    buffer_free(&spool->bytes);
    if (spool->error && log_is_due(&next_log_ms))
        log_core(LEVEL_ERROR, "cannot spool a request body in SpoolDir %s: %s", spool->folder,
                 strerror(spool->error));
    if (!upload) {
        spool_free(spool);
        return;
    }
    if (spool->error)
        refuse(upload, (struct refusal){500, "the server cannot store the body"});
    spool_if_due(upload);
    upload->on_change(upload);
}

static struct refusal open_spool(struct upload *upload) {
    const char *folder = upload->loop->config->process.spool_dir.text;
    if (!has_descriptor_for_file(upload->loop))
        return (struct refusal){503, "the server has no file descriptor to spool the body in"};
    struct spool *spool = upload->spool = malloc(sizeof *spool + strlen(folder) + 1);
    if (!spool)
        return OUT_OF_MEMORY;
    *spool = (struct spool){.job = {.work = write_bytes, .done = on_written},
                            .upload = upload,
                            .front = upload->loop->front,
                            .fd = -1};
    memcpy(spool->folder, folder, strlen(folder) + 1);
    spool->front->spooled_uploads++;
    return ACCEPTED;
}

static void spool_if_due(struct upload *upload) {
    if (upload->mode != UPLOAD_COLLECTED || upload->refusal.status)
        return;
    if (!upload->spool && upload->bytes.size > MEMORY_BYTES)
        refuse(upload, open_spool(upload));
    struct spool *spool = upload->spool;
    if (!spool || spool->is_busy || spool->is_last ||
        (upload->bytes.size < MEMORY_BYTES && !upload->is_complete))
        return;
    spool->bytes = upload->bytes;
    upload->bytes = (struct buffer){0};
    spool->is_busy = true;
    spool->is_last = upload->is_complete;
    spool->error = ECANCELED;
    disk_submit(&upload->loop->disk, &spool->job);
}

/* ---- Its life ---- */

void upload_free(struct upload *upload) {
    upload->mode = UPLOAD_OVER;
    upload->block = NULL;
    make_way(upload);
    if (upload->size == 0 && upload->granted == 0)
        return;
    buffer_free(&upload->bytes);
    if (upload->granted) {
        upload->loop->front->granted_bytes -= upload->granted;
        upload->loop->front->last_grant_ms = front_now_ms(upload->loop);
    }
    upload->granted = 0;
    count_ungranted(upload);
    if (upload->spool && upload->spool->is_busy)
        upload->spool->upload = NULL;
    else if (upload->spool)
        spool_free(upload->spool);
    upload->spool = NULL;
}

/* A body that is too large was so before any other fault was found. */
static void check_size(struct upload *upload) {
    int64_t limit = upload->limit > 0 ? upload->limit : INT64_MAX;
    if (upload->announced_size > (uint64_t)limit)
        upload->refusal = body_too_large(upload->arena, limit);
    else if (upload->mode == UPLOAD_COLLECTED && !is_small(upload) &&
             upload->announced_size > (uint64_t)store_limit(upload))
        refuse_for_room(upload);
}

static void earn_time(struct upload *upload, int64_t us) {
    int64_t initial_ms = upload->loop->config->connections.body_timeout.initial_ms;
    upload->left_us = MIN(upload->left_us + us, CREDIT_TIMEOUTS * initial_ms * 1000);
}

void upload_judge(struct upload *upload, enum upload_mode mode, int64_t limit) {
    upload->mode = mode;
    upload->limit = limit;
    upload->was_wanted = true;
    upload->judged_ms = upload->checked_ms = front_now_ms(upload->loop);
    earn_time(upload, upload->loop->config->connections.body_timeout.initial_ms * 1000);
    if (mode == UPLOAD_DISCARDED)
        buffer_free(&upload->bytes);
    count_ungranted(upload);
    check_size(upload);
    spool_if_due(upload);
}

char *upload_collect(struct upload *upload, int64_t limit, struct area *area) {
    if (upload->declared_size > SMALL_BODY_BYTES && !upload->refusal.status &&
        upload->size <= upload->declared_size)
        upload->block = area_allocate(area, upload->declared_size);
    if (upload->block) {
        upload->block[upload->declared_size] = '\0';
        if (upload->size > 0)
            memcpy(upload->block, upload->bytes.data, upload->size);
        buffer_free(&upload->bytes);
    }
    upload_judge(upload, UPLOAD_COLLECTED, limit);
    return upload->block;
}

void upload_leave_block(struct upload *upload) {
    if (!upload->block)
        return;
    if (!buffer_append(&upload->bytes, upload->block, upload->size))
        refuse(upload, OUT_OF_MEMORY);
    upload->block = NULL;
    spool_if_due(upload);
}

struct iovec upload_room(struct upload *upload) {
    if (!upload->block || !upload_wants_more(upload))
        return (struct iovec){0};
    return (struct iovec){upload->block + upload->size,
                          MIN(upload->declared_size - upload->size, ROOM_BYTES)};
}

bool upload_wants_more(struct upload *upload) {
    if (upload->is_complete || upload->refusal.status)
        return false;
    switch (upload->mode) {
    case UPLOAD_UNJUDGED:
        return upload->size < SMALL_BODY_BYTES;
    case UPLOAD_COLLECTED:
        return upload->bytes.size <= MEMORY_BYTES && (is_small(upload) || may_grow(upload));
    case UPLOAD_STREAMED:
        return upload->bytes.size < STREAM_AHEAD_BYTES;
    default:
        return upload->mode == UPLOAD_DISCARDED;
    }
}

void upload_announce(struct upload *upload, uint64_t size) {
    if (upload->mode == UPLOAD_OVER || upload->refusal.status)
        return;
    upload->announced_size = MAX(upload->announced_size, MAX(upload->size + size, size));
    check_size(upload);
}

void upload_add(struct upload *upload, const char *data, size_t size) {
    const struct read_timeout *timeout = &upload->loop->config->connections.body_timeout;
    upload_announce(upload, size);
    if (upload->declared_size && size > upload->declared_size - upload->size)
        refuse(upload, bad_request("the body is longer than its Content-Length"));
    if (upload->mode == UPLOAD_OVER || upload->refusal.status)
        return;
    if (upload->block) {
        if (data != upload->block + upload->size)
            memcpy(upload->block + upload->size, data, size);
    } else if (upload->mode != UPLOAD_DISCARDED && !buffer_append(&upload->bytes, data, size)) {
        refuse(upload, OUT_OF_MEMORY);
        return;
    }
    upload->size += size;
    upload->silent_ms = 0;
    if (timeout->min_rate)
        earn_time(upload, (int64_t)size * 1000000 / timeout->min_rate);
    count_ungranted(upload);
    spool_if_due(upload);
}

void upload_end(struct upload *upload, struct refusal refusal) {
    refuse(upload, refusal);
    upload->is_complete = !upload->refusal.status;
    spool_if_due(upload);
}

bool upload_is_ready(const struct upload *upload) {
    return upload->is_complete && !upload->refusal.status &&
           (!upload->spool || (upload->spool->is_last && !upload->spool->is_busy));
}

int upload_file(const struct upload *upload) {
    return upload->spool ? upload->spool->fd : -1;
}

struct buffer upload_take(struct upload *upload) {
    struct buffer bytes = upload->bytes;
    upload->bytes = (struct buffer){0};
    count_ungranted(upload);
    return bytes;
}

/* ---- Timeouts ---- */

static bool is_late(const struct upload *upload) {
    const struct connection_config *limits = &upload->loop->config->connections;
    const struct read_timeout *stage = &limits->body_timeout;
    return upload->silent_ms > limits->timeout_ms ||
           (stage->initial_ms > 0 &&
            (upload->left_us < 0 || (stage->max_ms > 0 && upload->waited_ms > stage->max_ms)));
}

bool upload_crowds_reserve(const struct upload *upload, int64_t held_ms) {
    int64_t reserve = MAX(store_limit(upload) / 4, LEAST_RESERVE_BYTES);
    return upload->ungranted > 0 && upload->loop->front->ungranted_bytes > reserve &&
           held_ms > RESERVE_GRACE_MS;
}

/* A body that waits for a grant gives up once no other has moved for Timeout. */
static bool has_no_room(const struct upload *upload, bool is_wanted, int64_t now_ms) {
    if (upload_crowds_reserve(upload, is_wanted ? upload->waited_ms : INT64_MAX))
        return true;
    return upload->mode == UPLOAD_COLLECTED && !is_wanted && upload->bytes.size <= MEMORY_BYTES &&
           now_ms - MAX(upload->loop->front->last_grant_ms, upload->judged_ms) >
               upload->loop->config->connections.timeout_ms;
}

bool upload_sweep(struct upload *upload, int64_t now_ms) {
    if (upload->is_complete || upload->refusal.status || upload->mode == UPLOAD_OVER)
        return false;
    bool was_wanted = upload->was_wanted;
    bool is_wanted = upload->mode != UPLOAD_UNJUDGED && upload_wants_more(upload);
    int64_t spent_ms = was_wanted && is_wanted ? MAX(now_ms - upload->checked_ms, 0) : 0;
    upload->was_wanted = is_wanted;
    upload->checked_ms = now_ms;
    upload->waited_ms += spent_ms;
    upload->silent_ms += spent_ms;
    upload->left_us -= spent_ms * 1000;
    if (is_wanted && is_late(upload))
        refuse(upload, CAME_TOO_SLOWLY);
    else if (has_no_room(upload, is_wanted, now_ms))
        refuse_for_room(upload);
    /* It may have paused and got its grant since the last sweep, unknown to its protocol. */
    return upload->refusal.status || is_wanted;
}
