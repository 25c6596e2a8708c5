/* A request's body as it arrives: its limits, its timeouts, and its place in memory, in a
 * channel's area or in SpoolDir. Only the loop may call these.
 *
 * What has come of a large body is granted room in MaxBufferedBodies, and more is read, only while
 * all the rest of it would fit. So one of them can always finish, and the others pause
 * until it has. What is held without a grant has a reserve of its own: small bodies, and what a
 * client has sent ahead. */
#pragma once

#include "base/buffer.h"
#include "channel/area.h"
#include "front/state.h"
#include "http/status_codes.h"

enum upload_mode {
    UPLOAD_UNJUDGED, /* the generation has yet to say what becomes of it */
    UPLOAD_COLLECTED,
    UPLOAD_STREAMED,
    UPLOAD_DISCARDED,
    UPLOAD_OVER,
};

struct upload {
    struct front_loop *loop;
    struct arena *arena;
    void (*on_change)(struct upload *upload); /* a write to its file has ended */

    enum upload_mode mode;
    bool is_complete;
    struct refusal refusal; /* the first fault, after which nothing more is taken */
    uint64_t size;
    uint64_t declared_size;  /* 0 if it is not known */
    uint64_t announced_size; /* the least that it will have */
    int64_t limit;           /* 0 is none */
    struct buffer bytes;     /* those that are not in the file */
    char *block;             /* has them all instead; or NULL */
    struct spool *spool;     /* or NULL */
    int64_t granted, ungranted;
    bool goes_first; /* among those of unknown size */

    /* Only the time in which more is wanted counts against the client. */
    bool was_wanted;
    int64_t judged_ms, checked_ms, waited_ms, silent_ms, left_us;
};

/* Drops what it holds, and takes nothing more. */
void upload_free(struct upload *upload);

/* Takes the generation's verdict. */
void upload_judge(struct upload *upload, enum upload_mode mode, int64_t limit);

/* upload_judge for UPLOAD_COLLECTED. Returns the block that it has taken for the body, or NULL. The
 * caller frees that, after upload_free or upload_leave_block. */
char *upload_collect(struct upload *upload, int64_t limit, struct area *area);
/* Copies the body out of its block, if it is in one. */
void upload_leave_block(struct upload *upload);

/* Where the body's next bytes may be read to, so that upload_add need not copy them; or nothing. */
struct iovec upload_room(struct upload *upload);
/* Whether the client should send more now. */
bool upload_wants_more(struct upload *upload);
/* Takes decoded bytes, whether they are wanted or not. */
void upload_add(struct upload *upload, const char *data, size_t size);
/* Notes that at least that much more is to come. */
void upload_announce(struct upload *upload, uint64_t size);
/* Ends the body, which is whole unless there is a refusal. */
void upload_end(struct upload *upload, struct refusal refusal);

/* Whether the body is whole, and all in one place. */
bool upload_is_ready(const struct upload *upload);
/* The file of a body that is ready; or -1. */
int upload_file(const struct upload *upload);
/* Hands over what has come of a streamed body. */
struct buffer upload_take(struct upload *upload);

/* Whether it has had room of a full reserve for too long. */
bool upload_crowds_reserve(const struct upload *upload, int64_t held_ms);

/* Enforces the timeouts. Returns whether anything has changed. */
bool upload_sweep(struct upload *upload, int64_t now_ms);
