/* The list of the core's features, and what is done for all of them alike. */
#pragma once

#include "config/features/builder.h"

/* Every function is optional. They are called in this order, and each for all features in turn. */
struct feature {
    const struct directive *rows;
    /* The offset of the feature's struct in each scope where its rows store values. */
    size_t in_server, in_host, in_location;

    void (*begin)(struct builder *builder);
    /* After the last line of a <Location> has been applied. */
    void (*end_section)(struct builder *builder, const struct node *node);
    /* After the last line of the config. The stored values of the server and hosts are final. */
    void (*finish)(struct builder *builder);
    /* Adds a later <Location> of the same host and path to the first. */
    void (*combine)(struct builder *builder, struct location_config *first,
                    const struct location_config *later);
    /* Looks up the names in a combined section. */
    void (*resolve)(struct builder *builder, struct location_config *section);
    /* Works out what applies at a location. Stored values are inherited without it. */
    void (*merge)(struct builder *builder, const struct merge *merge);
};

/* It ends with a feature that has no rows. */
extern const struct feature features[];

/* The feature's struct within `scope_struct`, which is a config, host_config or location_config. */
void *feature_values(const struct feature *feature, enum context scope, const void *scope_struct);

/* The core's directive of that name, in any letter case; or NULL. */
const struct directive *directive_find(const char *name);
/* The same, and its feature. */
const struct directive *feature_find_row(const char *name, const struct feature **feature);

/* The rows_ functions of schema/directive.h, for all features. */
void features_unset(enum context scope, void *scope_struct);
void features_overlay(enum context scope, void *scope_struct, const void *inner);
void features_inherit(enum context scope, void *scope_struct, const void *outer);

/* For -L. */
void directives_print(void);
