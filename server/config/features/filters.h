/* Filter: the modules that run around a location's handler. */
#pragma once

#include "config/schema/directive.h"

/* One module that a Filter line names. */
struct filter_config {
    struct word name;
    const struct host_config *host;
    const struct location_config *location; /* where the line is written; NULL after an error */
    size_t module;
};

struct location_filters {
    struct indexes chain; /* into config.filters, outermost first */
};

/* ---- Directives ---- */

void apply_filter(struct builder *builder, const struct node *node);
void resolve_filters(struct builder *builder, struct location_config *section);
void merge_filters(struct builder *builder, const struct merge *merge);

/* clang-format off */
static const struct directive filter_rows[] = {
    {.name = "Filter", .syntax = "MODULE...", .contexts = IN_LOCATION, .optional_words = 31,
     .apply = apply_filter,
     .help = "Runs those modules' filters around the handler, the first outermost"},
    {0},
};
/* clang-format on */
