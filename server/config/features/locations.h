/* <Location> sections, and finding a request's location. build/merge.c merges the sections. */
#pragma once

#include "config/schema/directive.h"

/* The host's longest location that covers the path, on segment boundaries. Never NULL. */
const struct location_config *host_locate(const struct host_config *host, const char *path,
                                          size_t size);

/* The size of `path` without its last segment. */
size_t path_parent_size(const char *path, size_t size);

/* The precedence at `location` of a config line, or 0 if the line does not apply there. The line is
 * written in `host`, inside <Location `path`>, or outside any location if `path` is NULL. A longer
 * path ranks higher, and for equal paths a virtual host ranks above the top level. Among equal
 * ranks the later line wins. */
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
