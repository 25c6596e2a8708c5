/* The packed form is a mask for each group of 64 words, and after each mask the words that are not
 * zero. */
#include "base/sparse.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(memory, size)
#define ASAN_UNPOISON_MEMORY_REGION(memory, size)
#endif

enum {
    GROUP_WORDS = 64,
    GROUP_BYTES = GROUP_WORDS * sizeof(uint64_t),
    MAX_BYTES = 32 << 10,
    /* Each unpacking doubles the patience, so a client that polls soon stops paying for it. */
    MIN_PATIENCE_MS = 1000,
    MAX_PATIENCE_MS = 16000,
    /* For each thread, so that a crowd which falls silent does not hold up the others. */
    PACKS_PER_PERIOD = 512,
    PERIOD_MS = 200,
};

bool sparse_allocate(struct sparse *sparse, size_t size) {
    size_t page = (size_t)getpagesize(), rounded = roundup(size, page);
    char *memory = size >= page && rounded <= MAX_BYTES ? aligned_alloc(page, rounded) : NULL;
    if (!memory)
        return false;
    *sparse = (struct sparse){.memory = memset(memory, 0, rounded),
                              .size = (uint32_t)rounded,
                              .patience_ms = MIN_PATIENCE_MS};
    return true;
}

/* Returns the end of what it has written. */
static uint64_t *pack_group(const char *group, uint64_t *out) {
    static const char ZEROS[GROUP_BYTES];
    uint64_t mask = 0, *end = out + 1;
    if (memcmp(group, ZEROS, GROUP_BYTES) != 0)
        for (size_t i = 0; i < GROUP_WORDS; i++) {
            uint64_t word;
            memcpy(&word, group + i * sizeof word, sizeof word);
            mask |= (uint64_t)(word != 0) << i;
            *end = word;
            end += word != 0;
        }
    *out = mask;
    return end;
}

/* The copies are wiped, since they may hold keys. */
static void pack(struct sparse *sparse) {
    uint64_t words[MAX_BYTES / GROUP_BYTES * (1 + GROUP_WORDS)], *end = words;
    for (size_t at = 0; at < sparse->size; at += GROUP_BYTES)
        end = pack_group(sparse->memory + at, end);
    size_t size = (size_t)(end - words) * sizeof *words;
    uint64_t *packed = size > 0 ? malloc(size) : NULL;
    if (packed) {
        sparse->packed = memcpy(packed, words, size);
        ASAN_POISON_MEMORY_REGION(sparse->memory, sparse->size);
        /* The pages then read as zeros. It fails if any is locked, maybe after dropping others. */
        if (madvise(sparse->memory, sparse->size, MADV_DONTNEED) != 0)
            sparse_unpack(sparse);
    }
    explicit_bzero(words, size);
    sparse->quiet_since_ms = 0;
}

void sparse_unpack(struct sparse *sparse) {
    const uint64_t *next = sparse->packed;
    ASAN_UNPOISON_MEMORY_REGION(sparse->memory, sparse->size);
    for (size_t at = 0; at < sparse->size; at += GROUP_BYTES)
        for (uint64_t mask = *next++; mask; mask &= mask - 1, next++)
            memcpy(sparse->memory + at + (size_t)__builtin_ctzll(mask) * sizeof *next, next,
                   sizeof *next);
    explicit_bzero(sparse->packed, (size_t)(next - sparse->packed) * sizeof *next);
    free(sparse->packed);
    sparse->packed = NULL;
    sparse->patience_ms = MIN(2 * sparse->patience_ms, MAX_PATIENCE_MS);
}

static bool may_pack(int64_t now_ms) {
    static _Thread_local int64_t period_began_ms;
    static _Thread_local int packs;
    if (now_ms - period_began_ms >= PERIOD_MS) {
        period_began_ms = now_ms;
        packs = 0;
    }
    return packs++ < PACKS_PER_PERIOD;
}

void sparse_sweep(struct sparse *sparse, int64_t now_ms) {
    if (!sparse->memory || sparse->packed)
        return;
    if (sparse->quiet_since_ms == 0)
        sparse->quiet_since_ms = now_ms;
    else if (now_ms - sparse->quiet_since_ms >= sparse->patience_ms && may_pack(now_ms))
        pack(sparse);
}
