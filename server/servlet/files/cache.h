/* A bounded table of immutable byte strings, for copies of files and their encoded forms. An entry
 * counts toward the limit until its last holder lets go, even after it has left the table. Any
 * thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct cache;

struct cache_key {
    const void *data;
    size_t size;
};

struct cache_entry {
    /* Constant once the entry is published. */
    void *data;
    size_t size;

    /* Private to cache.c. The bucket's lock guards `next` and the flags. */
    struct cache_entry *next;
    _Atomic size_t holders; /* the table is one */
    uint32_t hash;
    bool is_published, is_recent;
    size_t key_size;
    char key[];
};

/* How hard cache_reserve tries to make room. */
enum cache_effort {
    CACHE_EVICT_IDLE, /* so that more files than fit do not keep replacing each other */
    CACHE_EVICT_ANY,
};

/* NULL, which is a cache that keeps nothing, if `limit` is 0. */
struct cache *cache_new(int64_t limit);
void cache_free(struct cache *cache);

/* Holds and returns the published entry with that key, or returns NULL. */
struct cache_entry *cache_find(struct cache *cache, struct cache_key key);

/* Holds and returns a new entry with room for `size` bytes. NULL if there is no room, or if the key
 * is taken: so only one thread makes an entry's bytes. Publish it or drop it. */
struct cache_entry *cache_reserve(struct cache *cache, struct cache_key key, size_t size,
                                  enum cache_effort effort);
/* Takes over `data`, which is from malloc and no larger than was reserved. */
void cache_publish(struct cache *cache, struct cache_entry *entry, void *data, size_t size);

/* These end a hold, and do nothing for NULL. cache_release takes no lock. cache_drop also takes the
 * entry out of the table. */
void cache_release(struct cache *cache, struct cache_entry *entry);
void cache_drop(struct cache *cache, struct cache_entry *entry);
