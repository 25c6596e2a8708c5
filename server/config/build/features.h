/* The list of the core's features, and the operations that apply to all of them. */
#pragma once

#include "base/nearest.h"
#include "config/features/builder.h"

/* Every hook is optional. Hooks run in the order below, and each runs for the features in list
 * order. */
struct feature {
    const struct directive *rows;
    /* The offset of the feature's struct in each scope where its rows store values. */
    size_t offsets[IN_HOST + 1];
    /* The offset in a <Location> section of the `struct indexes` that lists the feature's lines, if
     * they add up among sections with the same host and path. */
    size_t lines;

    void (*begin)(struct builder *builder);
    /* After the last line of a <Location> has been applied. */
    void (*end_section)(struct builder *builder, const struct node *node);
    /* After the last line of the config. The stored values of the server and hosts are final. */
    void (*finish)(struct builder *builder);
    /* Folds a later <Location> section into the first one with the same host and path. */
    void (*combine)(struct builder *builder, struct location_config *first,
                    const struct location_config *later);
    /* Looks up the modules, executors and so on that a combined section names. */
    void (*resolve)(struct builder *builder, struct location_config *section);
    /* Works out what applies at a location. Values stored by a row are inherited without this
     * hook. */
    void (*merge)(struct builder *builder, const struct merge *merge);
};

/* Ends with an entry whose `rows` is NULL. */
extern const struct feature features[];

/* The feature's struct within `scope_struct`, which is a config, host_config or location_config. */
void *feature_values(const struct feature *feature, enum context scope, const void *scope_struct);

/* Finds a core directive by name, ignoring case. NULL if there is none. */
const struct directive *directive_find(const char *name);
/* Like directive_find, and also gives the row's feature. */
const struct directive *feature_find_row(const char *name, const struct feature **feature);

/* The rows_ functions of schema/directive.h, for all features. */
void features_unset(enum context scope, void *scope_struct);
void features_merge(enum context scope, void *scope_struct, const void *outer, const void *inner);

/* Prints every row for `eagerd -L`. */
void directives_print(void);

/* In merge.c. Turns the <Location> sections, as they are written, into each host's merged
 * locations. */
void merge_locations(struct builder *builder);

/* In unknown.c. Explains a directive that neither the core nor a loaded module has. To have the
 * loaded modules' directives suggested too, first offer them to `nearest`. */
void directive_report_unknown(const struct node *node, struct nearest nearest,
                              struct diagnostics *diag);
