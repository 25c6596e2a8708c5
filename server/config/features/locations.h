/* <Location> sections, and finding the location of a request. build/merge.c merges them. */
#pragma once

#include "config/schema/directive.h"

/* The host's longest location that covers the path, on segment boundaries. Never NULL. */
const struct location_config *host_locate(const struct host_config *host, const char *path,
                                          size_t size);

/* The size of `path` without its last segment. */
size_t path_parent_size(const char *path, size_t size);

/* Whether a line applies at `location`: 0 if not, else its precedence. The line stands in `host`,
 * in the <Location> of `path`, or outside any if that is NULL. The higher precedence wins, and
 * among equals the later line. A longer path is higher, and at one path a host is above the top
 * level. */
size_t scope_rank(const struct host_config *host, const char *path,
                  const struct location_config *location);

/* Adds an empty section to config.locations, for the builder's host. */
struct location_config *add_section(struct builder *builder, struct word path);

/* ---- Directives ---- */

void apply_location(struct builder *builder, const struct node *node);

/* clang-format off */
static const struct directive location_rows[] = {
    {.name = "<Location", .syntax = "PATH", .contexts = IN_SERVER | IN_HOST,
     .apply = apply_location,
     .help = "Applies its content to a path and all below it"},
    {0},
};
/* clang-format on */
