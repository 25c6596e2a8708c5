/* Whole pages for a library's state that is mostly zeros and often idle. While nobody uses them,
 * their other words are packed into a small block, and the pages go back to the system. They return
 * at the same address, so the library never notices. One thread owns them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A zeroed struct has no memory, and is never packed. */
struct sparse {
    char *memory;
    uint64_t *packed;       /* or NULL */
    int64_t quiet_since_ms; /* the first sweep since the last use; or 0 */
    uint32_t size;
    uint32_t patience_ms; /* how long it must be quiet to be packed */
};

/* At least `size` zeroed bytes. False if memory runs out, or if `size` is less than a page. To
 * release them, call sparse_use and then free. */
bool sparse_allocate(struct sparse *sparse, size_t size);

/* The slow path of sparse_use. */
void sparse_unpack(struct sparse *sparse);

/* Makes the memory usable, until the next sparse_sweep. It cannot fail. */
static inline void sparse_use(struct sparse *sparse) {
    sparse->quiet_since_ms = 0;
    if (sparse->packed)
        sparse_unpack(sparse);
}

/* Packs the memory if it has been quiet for long enough. */
void sparse_sweep(struct sparse *sparse, int64_t now_ms);
