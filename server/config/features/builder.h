/* The state that a feature's functions get while a config is built, and helpers for them. */
#pragma once

#include "base/must.h"
#include "config/config.h"

/* The `apply` function of a section gets a copy of the builder. To accept the section, the function
 * sets `context` and one of `host`, `section` and `executor`. The lines inside are then applied
 * with that copy. */
struct builder {
    struct config *config;
    struct diagnostics *diag;
    bool loads_modules;               /* the config has a LoadModule line */
    enum context context;             /* of the line that is being applied */
    struct host_config *host;         /* at the top level, the main server */
    struct location_config *section;  /* inside <Location>; else NULL */
    struct executor_config *executor; /* inside <Executor>; else NULL */
};

/* The argument of a feature's `merge` hook. `location` starts as a copy of `outer` (for "/", of the
 * host's location_defaults), with the stored values of both sections applied. If the config lacks
 * one of the sections, an empty section takes its place. */
struct merge {
    struct location_config *location;
    const struct location_config *outer;  /* the enclosing location; NULL for "/" */
    const struct location_config *shared; /* the top level's section, for a virtual host */
    struct location_config *own;          /* the host's own section, which wins */
};

/* ARENA_ADD for one of the config's arrays. */
#define CONFIG_ADD(config, items, count)                                                           \
    ARENA_ADD(&(config)->arena, (config)->items, (config)->count)

/* Makes a path absolute. A relative path starts at ServerRoot. */
char *config_path(struct config *config, const char *path);

void indexes_add(struct config *config, struct indexes *indexes, size_t index);

/* Whether one more fits after `count` of them. If not, adds "there are more than MOST THINGS". */
bool has_room_for(struct builder *builder, struct source_pos pos, size_t count, size_t most,
                  const char *things);

/* Looks up `name` in a map from names to numbers, adding it with the number 0 if it is new. An
 * empty map is NULL. */
size_t *name_map_at(struct config *config, void **map, const char *name);
void name_map_free(void **map);
