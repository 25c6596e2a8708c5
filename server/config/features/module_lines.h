/* Module lines: config lines whose directive the core does not know. They are kept until the
 * modules are loaded. servlet/loader then checks them against the directives that the modules
 * declare. */
#pragma once

#include "config/schema/directive.h"

struct module_line {
    const struct node *node;
    const struct host_config *host;
    const char *path; /* of the enclosing <Location>, or NULL */
    size_t group;     /* the number of its line_group */
};

/* The module lines of one host that are in the <Location> sections of one path, or outside any
 * location. */
struct line_group {
    struct indexes lines; /* sorted by name, then in file order; never empty */
    /* Identifies these lines in every location. Less than config.module_line_count. */
    size_t number;
    const struct line_group *outer; /* the group with the next lower scope_rank, or NULL */
};

struct location_module_lines {
    struct indexes written;             /* a section's own lines, into config.module_lines */
    const struct line_group *innermost; /* the highest-ranked group that applies, or NULL */
};

/* The group's last line with that name, ignoring case; or NULL. */
const struct module_line *line_group_find(const struct config *config,
                                          const struct line_group *group, const char *name);

/* ---- Directives ---- */

void add_module_line(struct builder *builder, const struct node *node);
void finish_module_lines(struct builder *builder);
void resolve_module_lines(struct builder *builder, struct location_config *section);
void merge_module_lines(struct builder *builder, const struct merge *merge);

static const struct directive module_line_rows[] = {{0}};
