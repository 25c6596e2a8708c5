/* Shared memory beside a channel's rings, in which a large body crosses without being copied. Each
 * side writes one area and hands out its blocks. The other side can only read it. Any thread. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    AREA_BYTES = 32 << 20, /* only the pages in use take memory */
    MAX_AREA_BODY_BYTES = 8 << 20,
    GRANULE_BYTES = 64 << 10,
    GRANULES = AREA_BYTES / GRANULE_BYTES,
};

/* It is in the writer's private memory. */
struct area {
    char *memory; /* NULL if the channel has no areas */
    _Atomic int64_t
        *unread_bytes; /* counts the blocks of area_free_when_read until they are free */
    const _Atomic uint32_t *written, *read; /* the positions of the writer's ring */

    pthread_mutex_t lock; /* guards the rest */
    struct granule {
        uint16_t length; /* of the block that starts here, in granules; or 0 */
        bool is_sent;    /* that block is free once the ring is read up to `sent_at` */
        uint8_t warmth;  /* 0 if the granule has no pages */
        uint32_t sent_at;
    } granules[GRANULES];
    size_t warm_end; /* no granule from here on has pages */
    int64_t trimmed_ms;
};

/* Room for a body and a NUL. NULL if the body is too large, or the area too full. */
char *area_allocate(struct area *area, size_t body_size);
void area_free(struct area *area, const char *block);
/* Frees the block once the other side has read all messages that have been sent so far. */
void area_free_when_read(struct area *area, const char *block);
/* Brings `unread_bytes` up to date. */
void area_reclaim(struct area *area);
/* Gives the system the pages that have been free for a second. Call it in each sweep. */
void area_trim(struct area *area, int64_t now_ms);

/* Takes the blocks that will never be read out of `unread_bytes`. */
void area_close(struct area *area);

/* A message names bytes of an area by their offset + 1. Returns 0 if they are not in it. */
static inline uint64_t area_name(const struct area *area, const char *bytes) {
    uintptr_t offset = (uintptr_t)bytes - (uintptr_t)area->memory;
    return area->memory && offset < AREA_BYTES ? offset + 1 : 0;
}

/* For the reader. NULL unless a body of that size, and its NUL, can be there. */
static inline const char *area_find(const char *memory, uint64_t name, uint64_t body_size) {
    return memory && name - 1 < AREA_BYTES && body_size < AREA_BYTES - (name - 1)
               ? memory + (name - 1)
               : NULL;
}
