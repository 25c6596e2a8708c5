/* Collects the module lines into groups, and links the groups that apply at each location. */
#include "config/features/builder.h"

#include <stdlib.h>

void add_module_line(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    struct location_config *section = builder->section;
    indexes_add(config, section ? &section->module_lines.written : &builder->host->module_lines,
                config->module_line_count);
    *CONFIG_ADD(config, module_lines, module_line_count) = (struct module_line){
        .node = node, .host = builder->host, .path = section ? section->path.text : NULL};
}

static int by_name_and_order(const void *left, const void *right, void *lines) {
    const struct module_line *all = lines;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = eg_strcasecmp(all[a].node->name, all[b].node->name);
    return order ? order : (a > b) - (a < b);
}

/* Numbers and sorts the lines as struct line_group requires. */
static void make_group(struct config *config, struct indexes *lines) {
    for (size_t i = 0; i < lines->count; i++)
        config->module_lines[lines->items[i]].group = lines->items[0];
    if (lines->count > 0)
        qsort_r(lines->items, lines->count, sizeof(size_t), by_name_and_order,
                config->module_lines);
}

/* Makes the lines the location's innermost group. */
static void push_group(struct config *config, struct location_config *location,
                       const struct indexes *lines) {
    if (lines->count == 0)
        return;
    struct line_group *group = must(arena_alloc(&config->arena, sizeof *group));
    *group = (struct line_group){*lines, config->module_lines[lines->items[0]].group,
                                 location->module_lines.innermost};
    location->module_lines.innermost = group;
}

const struct module_line *line_group_find(const struct config *config,
                                          const struct line_group *group, const char *name) {
    const struct module_line *found = NULL;
    for (size_t low = 0, high = group->lines.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct module_line *line = &config->module_lines[group->lines.items[middle]];
        int order = eg_strcasecmp(name, line->node->name);
        found = order == 0 ? line : found;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return found;
}

void finish_module_lines(struct builder *builder) {
    for (size_t i = 0; i < builder->config->host_count; i++)
        make_group(builder->config, &builder->config->hosts[i].module_lines);
}

void resolve_module_lines(struct builder *builder, struct location_config *section) {
    make_group(builder->config, &section->module_lines.written);
}

void merge_module_lines(struct builder *builder, const struct merge *merge) {
    struct config *config = builder->config;
    struct location_config *location = merge->location;
    if (!merge->outer)
        push_group(config, location, &config->hosts[0].module_lines);
    if (!merge->outer && location->host->is_virtual)
        push_group(config, location, &location->host->module_lines);
    push_group(config, location, &merge->shared->module_lines.written);
    push_group(config, location, &merge->own->module_lines.written);
}
