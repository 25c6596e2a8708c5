/* An arena that gets each piece from malloc. In the server's, pieces are neighbours in one block,
 * and ASan cannot see a write that runs from one into the next. */
#include "base/arena.h"
#include "base/must.h"

#include <stdlib.h>

struct arena_block {
    struct arena_block *next;
    void *piece;
};

void *arena_alloc(struct arena *arena, size_t size) {
    struct arena_block *block = must(malloc(sizeof *block));
    *block = (struct arena_block){arena->blocks, must(malloc(size ? size : 1))};
    arena->blocks = block;
    return block->piece;
}

void arena_release(struct arena *arena) {
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){0};
    while (block) {
        struct arena_block *next = block->next;
        free(block->piece);
        free(block);
        block = next;
    }
}
