/* What a feature's functions get while a config is built, and their helpers. */
#pragma once

#include "config/config.h"

#include <string.h>

/* The function that applies a section's opening line gets a copy. It sets `context` and the
 * section's field, and the lines inside are then applied with that copy. */
struct builder {
    struct config *config;
    struct diagnostics *diag;
    bool loads_modules;               /* the config has a LoadModule line */
    enum context context;             /* of the line that is being applied */
    struct host_config *host;         /* at the top level, the main server */
    struct location_config *section;  /* inside <Location>; else NULL */
    struct executor_config *executor; /* inside <Executor>; else NULL */
};

/* What a `merge_` function gets. `location` starts as a copy of `outer`, and already has the stored
 * values of both sections. A section that the config lacks is an empty one. */
struct merge {
    struct location_config *location;
    const struct location_config *outer;  /* the enclosing location; NULL for "/" */
    const struct location_config *shared; /* the top level's section, seen from a virtual host */
    struct location_config *own;          /* the host's own section, which wins */
};

/* Appends a zeroed item to one of the config's arrays and gives its address. */
#define CONFIG_ADD(config, items, count)                                                           \
    ((config)->items = must(                                                                       \
         arena_grow(&(config)->arena, (config)->items, (config)->count, sizeof *(config)->items)), \
     memset(&(config)->items[(config)->count++], 0, sizeof *(config)->items))

void indexes_add(struct config *config, struct indexes *indexes, size_t index);
void indexes_add_all(struct config *config, struct indexes *indexes, const struct indexes *more);

/* A map from names to numbers, which is NULL while empty. Returns the name's number, which starts
 * as 0. */
size_t *name_map_at(struct config *config, void **map, const char *name);
void name_map_free(void **map);
