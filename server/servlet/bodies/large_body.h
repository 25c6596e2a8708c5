/* Keeps the large bodies of responses within MaxBufferedResponses. One that does not fit is written
 * to SpoolDir, and reaches the front as a file. */
#pragma once

#include "base/arena.h"
#include "channel/channel.h"
#include "servlet/bodies/store.h"

enum {
    LARGE_BODY_BYTES = 64 << 10 /* a body of up to this size is not counted here */
};

/* A request has a list of them, since a filter may replace its response. */
struct large_body;

/* Returns a copy with a NUL after it, or NULL when memory runs out. The copy is in the channel's
 * area if it fits there. It may block. */
const char *large_body_add(struct large_body **list, struct body_store *store, struct arena *arena,
                           struct channel *channel, const void *data, size_t size);

/* The file that has the bytes of that copy, or -1. */
int large_body_file(const struct large_body *list, const char *copy);

/* Call it once the response is sent, before the arena is released. It does not block. */
void large_bodies_discard(struct large_body **list, struct body_store *store);
