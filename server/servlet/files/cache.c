/* A hash table with a lock for each stripe of buckets. Eviction is CLOCK: a hand passes over the
 * buckets, and evicts what has not been used since its last pass. So a hit takes one lock, and
 * writes to nothing that all threads share. */
#include "servlet/files/cache.h"

#include "base/must.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

enum {
    STRIPES = 256,
    BUCKET_BYTES = 4 << 10, /* of the limit, for each bucket */
    MAX_BUCKETS = 1 << 20,
    ENTRY_SHARE = 8, /* an entry may take one part in so many of the limit */
    MALLOC_OVERHEAD_BYTES = 32,
};

struct cache {
    int64_t limit;
    size_t bucket_count;
    struct cache_entry **buckets;

    alignas(64) _Atomic int64_t bytes;
    _Atomic size_t hand;
    struct {
        alignas(64) pthread_mutex_t lock;
    } stripes[STRIPES];
};

struct cache *cache_new(int64_t limit) {
    if (limit == 0)
        return NULL;
    struct cache *cache = must(aligned_alloc(alignof(struct cache), sizeof *cache));
    *cache = (struct cache){.limit = limit,
                            .bucket_count = (size_t)MIN(limit / BUCKET_BYTES + 1, MAX_BUCKETS)};
    cache->buckets = must(calloc(cache->bucket_count, sizeof(struct cache_entry *)));
    for (size_t i = 0; i < STRIPES; i++)
        pthread_mutex_init(&cache->stripes[i].lock, NULL);
    return cache;
}

static int64_t cost_of(size_t key_size, size_t size) {
    return (int64_t)(sizeof(struct cache_entry) + MALLOC_OVERHEAD_BYTES + key_size + size);
}

void cache_release(struct cache *cache, struct cache_entry *entry) {
    if (!entry || --entry->holders > 0)
        return;
    cache->bytes -= cost_of(entry->key_size, entry->size);
    free(entry->data);
    free(entry);
}

void cache_free(struct cache *cache) {
    if (!cache)
        return;
    for (size_t i = 0; i < cache->bucket_count; i++) {
        for (struct cache_entry *entry = cache->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            cache_release(cache, entry);
        }
    }
    free(cache->buckets);
    free(cache);
}

/* ---- Buckets. A hash or the hand's position stands for one. ---- */

static struct cache_entry **lock_bucket(struct cache *cache, size_t number) {
    size_t index = number % cache->bucket_count;
    pthread_mutex_lock(&cache->stripes[index % STRIPES].lock);
    return &cache->buckets[index];
}

static void unlock_bucket(struct cache *cache, struct cache_entry **bucket) {
    pthread_mutex_unlock(&cache->stripes[(size_t)(bucket - cache->buckets) % STRIPES].lock);
}

static uint32_t hash_of(struct cache_key key) {
    return (uint32_t)XXH3_64bits(key.data, key.size);
}

static struct cache_entry *search(struct cache_entry *entry, uint32_t hash, struct cache_key key) {
    while (entry && (entry->hash != hash || entry->key_size != key.size ||
                     memcmp(entry->key, key.data, key.size) != 0))
        entry = entry->next;
    return entry;
}

struct cache_entry *cache_find(struct cache *cache, struct cache_key key) {
    if (!cache)
        return NULL;
    uint32_t hash = hash_of(key);
    struct cache_entry **bucket = lock_bucket(cache, hash), *entry = search(*bucket, hash, key);
    if (entry && entry->is_published) {
        entry->is_recent = true;
        entry->holders++;
    } else {
        entry = NULL;
    }
    unlock_bucket(cache, bucket);
    return entry;
}

static void unlist(struct cache *cache, struct cache_entry *entry) {
    struct cache_entry **bucket = lock_bucket(cache, entry->hash), **link = bucket;
    while (*link && *link != entry)
        link = &(*link)->next;
    if (*link) {
        *link = entry->next;
        entry->holders--; /* never to 0, since the caller holds it */
    }
    unlock_bucket(cache, bucket);
}

void cache_drop(struct cache *cache, struct cache_entry *entry) {
    if (entry)
        unlist(cache, entry);
    cache_release(cache, entry);
}

/* ---- Making room ---- */

/* Evicting an entry that a request holds would free nothing. */
static void advance_hand(struct cache *cache) {
    struct cache_entry **bucket = lock_bucket(cache, cache->hand++);
    for (struct cache_entry **link = bucket, *entry; (entry = *link);) {
        if (entry->is_recent || entry->holders > 1) {
            entry->is_recent = false;
            link = &entry->next;
        } else {
            *link = entry->next;
            cache_release(cache, entry);
        }
    }
    unlock_bucket(cache, bucket);
}

static bool take_room(struct cache *cache, int64_t cost) {
    for (int64_t bytes = cache->bytes; bytes + cost <= cache->limit;)
        if (atomic_compare_exchange_weak(&cache->bytes, &bytes, bytes + cost))
            return true;
    return false;
}

static bool make_room(struct cache *cache, int64_t cost, enum cache_effort effort) {
    size_t steps = effort == CACHE_EVICT_ANY ? 2 * cache->bucket_count : 1;
    while (!take_room(cache, cost)) {
        if (steps-- == 0)
            return false;
        advance_hand(cache);
    }
    return true;
}

struct cache_entry *cache_reserve(struct cache *cache, struct cache_key key, size_t size,
                                  enum cache_effort effort) {
    int64_t cost = cost_of(key.size, size);
    if (!cache || cost > cache->limit / ENTRY_SHARE)
        return NULL;
    struct cache_entry *entry = malloc(sizeof *entry + key.size);
    if (!entry)
        return NULL;
    *entry = (struct cache_entry){.holders = 2, .hash = hash_of(key), .key_size = key.size};
    memcpy(entry->key, key.data, key.size);

    /* The key comes first, so that a crowd that asks for one file evicts only for one. */
    struct cache_entry **bucket = lock_bucket(cache, entry->hash);
    bool is_first = !search(*bucket, entry->hash, key);
    if (is_first) {
        entry->next = *bucket;
        *bucket = entry;
    }
    unlock_bucket(cache, bucket);

    if (is_first && make_room(cache, cost, effort)) {
        entry->size = size;
        return entry;
    }
    if (is_first)
        unlist(cache, entry);
    free(entry);
    return NULL;
}

void cache_publish(struct cache *cache, struct cache_entry *entry, void *data, size_t size) {
    cache->bytes -= (int64_t)(entry->size - size);
    entry->data = data;
    entry->size = size;
    struct cache_entry **bucket = lock_bucket(cache, entry->hash);
    entry->is_published = entry->is_recent = true;
    unlock_bucket(cache, bucket);
}
