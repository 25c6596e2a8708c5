/* Parses Filter, and builds the chain of filters of each location. */
#include "config/features/builder.h"

enum {
    MAX_FILTERS = 10000,
    MAX_CHAIN = 32,
};

void apply_filter(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    for (size_t i = 0; i < node->word_count; i++) {
        if (!has_room_for(builder, node->pos, config->filter_count, MAX_FILTERS, "filters"))
            return;
        indexes_add(config, &builder->section->filters.chain, config->filter_count);
        *CONFIG_ADD(config, filters, filter_count) =
            (struct filter_config){.name = {node->words[i], node->pos}, .host = builder->host};
    }
}

/* Drops the filters whose module is not loaded. */
void resolve_filters(struct builder *builder, struct location_config *section) {
    struct indexes *chain = &section->filters.chain;
    size_t kept = 0;
    for (size_t i = 0; i < chain->count; i++) {
        struct filter_config *filter = &builder->config->filters[chain->items[i]];
        if (find_module(builder, "Filter", filter->name, &filter->module))
            chain->items[kept++] = chain->items[i];
    }
    chain->count = kept;
}

static void append(struct builder *builder, struct location_config *location,
                   const struct indexes *more) {
    struct config *config = builder->config;
    struct indexes *chain = &location->filters.chain;
    if (more->count == 0)
        return;
    /* Other locations share the inherited chain, so copy it. One exact allocation, because there
     * may be 250,000 locations. */
    size_t most = chain->count + more->count < MAX_CHAIN ? chain->count + more->count : MAX_CHAIN;
    size_t *items = must(arena_alloc(&config->arena, most * sizeof *items));
    for (size_t i = 0; i < chain->count; i++)
        items[i] = chain->items[i];
    chain->items = items;
    for (size_t i = 0; i < more->count; i++) {
        struct filter_config *filter = &config->filters[more->items[i]];
        if (chain->count == MAX_CHAIN) {
            diag_add(builder->diag, filter->name.pos, "%s has more than %d filters",
                     location->label, MAX_CHAIN);
            break;
        }
        if (filter->host == location->host)
            filter->location = location;
        items[chain->count++] = more->items[i];
    }
}

void merge_filters(struct builder *builder, const struct merge *merge) {
    append(builder, merge->location, &merge->shared->filters.chain);
    append(builder, merge->location, &merge->own->filters.chain);
}
