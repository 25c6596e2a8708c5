/* Paths, limits, lists of indexes, and maps from names to numbers. */
#include "config/features/builder.h"

#include "base/files.h"

#include <search.h>

struct numbered_name {
    const char *name;
    size_t number;
};

char *config_path(struct config *config, const char *path) {
    return path_resolve(&config->arena, config->document->root, path);
}

void indexes_add(struct config *config, struct indexes *indexes, size_t index) {
    *ARENA_ADD(&config->arena, indexes->items, indexes->count) = index;
}

bool has_room_for(struct builder *builder, struct source_pos pos, size_t count, size_t most,
                  const char *things) {
    return count < most || diag_add(builder->diag, pos, "there are more than %zu %s", most, things);
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct numbered_name *)a)->name, ((const struct numbered_name *)b)->name);
}

size_t *name_map_at(struct config *config, void **map, const char *name) {
    struct numbered_name *entry = must(arena_alloc(&config->arena, sizeof *entry));
    *entry = (struct numbered_name){.name = name};
    return &(*(struct numbered_name **)must(tsearch(entry, map, by_name)))->number;
}

static void free_nothing(void *entry) {
    (void)entry;
}

void name_map_free(void **map) {
    tdestroy(*map, free_nothing);
    *map = NULL;
}
