/* The Filter directive, and the chain of filters that each location ends up with. */
#include "base/must.h"
#include "config/apply.h"

enum {
    MAX_FILTERS = 10000,
    MAX_CHAIN = 32,
};

void apply_filter(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    for (size_t i = 0; i < node->word_count; i++) {
        if (config->filter_count == MAX_FILTERS) {
            diag_add(builder->diag, node->pos, "there are more than %d filters", MAX_FILTERS);
            return;
        }
        indexes_add(config, &builder->section->written.filters, config->filter_count);
        struct filter_config *filter = CONFIG_ADD(config, filters, filter_count);
        filter->name = (struct word){node->words[i], node->pos};
        filter->host = builder->host;
    }
}

void gather_filters(struct builder *builder, struct location_config *section) {
    struct indexes *written = &section->written.filters;
    for (size_t i = 0; i < written->count; i++) {
        struct filter_config *filter = &builder->config->filters[written->items[i]];
        if (find_module(builder, "Filter", filter->name, &filter->module))
            written->items[section->filter_count++] = written->items[i];
    }
    section->filters = written->items;
}

void merge_filters(struct builder *builder, struct location_config *location,
                   const struct location_config *section) {
    struct config *config = builder->config;
    size_t chain[MAX_CHAIN], count = location->filter_count;
    for (size_t i = 0; i < count; i++)
        chain[i] = location->filters[i];
    for (size_t i = 0; i < section->filter_count; i++) {
        struct filter_config *filter = &config->filters[section->filters[i]];
        if (count == MAX_CHAIN) {
            diag_add(builder->diag, filter->name.pos, "%s has more than %d filters",
                       location->label, MAX_CHAIN);
            break;
        }
        if (filter->host == location->host)
            filter->location = location;
        chain[count++] = section->filters[i];
    }
    if (count > location->filter_count)
        location->filters = memcpy(must(arena_alloc(&config->arena, count * sizeof *chain)), chain,
                                   count * sizeof *chain);
    location->filter_count = count;
}
