/* The lines whose directive the core does not know. They are kept until the modules are loaded, and
 * servlet/loader then checks them against what the modules declare. */
#pragma once

#include "config/features/indexes.h"
#include "config/schema/directive.h"

struct module_line {
    const struct node *node;
    const struct host_config *host;
    const char *path; /* of its <Location>; NULL outside any */
    size_t group;     /* the number of its line_group */
};

/* The module lines of one host that stand in the <Location> of one path, or outside any. */
struct line_group {
    struct indexes lines; /* by name, and then in the order of the file; never empty */
    size_t number;        /* the same wherever these lines apply; below config.module_line_count */
    const struct line_group *outer; /* the next group that applies there, with a lower scope_rank */
};

struct location_module_lines {
    struct indexes written;             /* a section's own lines, into config.module_lines */
    const struct line_group *innermost; /* of the groups that apply here; or NULL */
};

/* The group's last line of that name, in any letter case; or NULL. */
const struct module_line *line_group_find(const struct config *config,
                                          const struct line_group *group, const char *name);

/* ---- Directives ---- */

void add_module_line(struct builder *builder, const struct node *node);
void finish_module_lines(struct builder *builder);
void combine_module_lines(struct builder *builder, struct location_config *first,
                          const struct location_config *later);
void resolve_module_lines(struct builder *builder, struct location_config *section);
void merge_module_lines(struct builder *builder, const struct merge *merge);

static const struct directive module_line_rows[] = {{0}};
