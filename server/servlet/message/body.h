/* A request's body: in memory while it is small, and beyond that spooled to an unlinked file. */
#pragma once

#include "base/arena.h"
#include "executor/executor.h"
#include "servlet/message/status_codes.h"

enum {
    BODY_MEMORY_BYTES = 256 << 10
};

/* What all bodies share. */
struct body_store {
    const char *folder;
    int64_t limit;
    _Atomic int64_t held, open_files;
    struct executor *spooler; /* does the file I/O, which would block a loop */
    _Atomic int64_t next_full_log_ms, next_disk_log_ms;
};

/* Used by one thread at a time. All zero is an empty body. */
struct body {
    struct body_store *store;
    uint64_t size;
    char *memory; /* the bytes that are not in the file */
    size_t in_memory, capacity;
    bool counted; /* in the store's `open_files`, from just before the file is opened */
    bool spooled;
    int fd;
    void *mapping;
};

/* Checks that the folder takes files, and reports it if not. */
bool body_store_open(struct body_store *store, const struct config *config,
                     struct diagnostics *diag);
void body_store_close(struct body_store *store);
/* Closes a file on behalf of a thread that must not block. */
void body_store_close_later(struct body_store *store, int fd);

/* Prepares for `size` bytes, or for an unknown number if that is 0. */
struct refusal body_begin(struct body *body, struct body_store *store, struct arena *arena,
                          uint64_t size);

/* How much body_append can take before body_spool must make room. */
static inline size_t body_room(const struct body *body) {
    return BODY_MEMORY_BYTES - body->in_memory;
}

struct refusal body_append(struct body *body, struct arena *arena, const char *data, size_t size);

/* Counts the body's file as open. Call this before each body_spool. */
void body_count_file(struct body *body);

/* These three may block. The first two log the cause of a failure. */
bool body_spool(struct body *body);
const void *body_contents(struct body *body); /* followed by a NUL; NULL on failure */
void body_close(struct body *body);

/* body_close for a thread that must not block. */
void body_discard(struct body *body);
