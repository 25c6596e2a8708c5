/* Merges locations in two steps. First, sections with the same host and path are combined. Then
 * each host gets a location for each of its own paths and the top level's, and each location
 * inherits from the enclosing location. */

#include "config/build/features.h"

#include <stdlib.h>

enum {
    MAX_INHERITED_LOCATIONS = 250000
};

static int by_host_path_and_order(const void *left, const void *right) {
    const struct location_config *a = left, *b = right;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    int order = strcmp(a->path.text, b->path.text);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static void combine(struct builder *builder, struct location_config *first,
                    const struct location_config *later) {
    for (const struct feature *each = features; each->rows; each++) {
        if (each->combine)
            each->combine(builder, first, later);
        const struct indexes *more = (const void *)((const char *)later + each->lines);
        for (size_t i = 0; each->lines && i < more->count; i++)
            indexes_add(builder->config, (void *)((char *)first + each->lines), more->items[i]);
    }
    features_merge(IN_LOCATION, first, first, later);
}

/* Leaves one section for each host and path, sorted, with its names looked up. */
static void combine_sections(struct builder *builder) {
    struct config *config = builder->config;
    struct location_config *sections = config->locations;
    qsort(sections, config->location_count, sizeof *sections, by_host_path_and_order);
    size_t kept = 1;
    for (size_t i = 1; i < config->location_count; i++) {
        struct location_config *last = &sections[kept - 1];
        if (last->host == sections[i].host && strcmp(last->path.text, sections[i].path.text) == 0)
            combine(builder, last, &sections[i]);
        else
            sections[kept++] = sections[i];
    }
    config->location_count = kept;
    for (size_t i = 0; i < kept; i++)
        for (const struct feature *each = features; each->rows; each++)
            if (each->resolve)
                each->resolve(builder, &sections[i]);
}

/* Adds the host's next location, from the top level's section for a path (`shared`) and the host's
 * section (`own`). Either may be NULL, but not both. Enclosing paths sort first, so they are
 * already merged. */
static void merge(struct builder *builder, struct host_config *host,
                  const struct location_config *shared, struct location_config *own) {
    struct config *config = builder->config;
    struct location_config *location = &config->locations[config->location_count++], empty = {0};
    features_unset(IN_LOCATION, &empty);
    struct merge parts = {location, NULL, shared ? shared : &empty, own ? own : &empty};
    struct word path = own ? own->path : parts.shared->path;
    size_t size = strlen(path.text);
    if (size > 1)
        parts.outer = host_locate(host, path.text, path_parent_size(path.text, size));

    *location = parts.outer ? *parts.outer : host->location_defaults;
    location->host = host;
    location->path = path;
    location->label = must(arena_format(&config->arena, "%s%s", host->label, path.text));
    features_merge(IN_LOCATION, location, location, parts.shared);
    features_merge(IN_LOCATION, location, location, parts.own);
    for (const struct feature *each = features; each->rows; each++)
        if (each->merge)
            each->merge(builder, &parts);
    host->location_count++;
    if (size > host->longest_location)
        host->longest_location = size;
}

struct sections {
    struct location_config *next, *end;
};

static void merge_host(struct builder *builder, struct host_config *host, struct sections shared,
                       struct sections own) {
    host->locations = &builder->config->locations[builder->config->location_count];
    while (shared.next < shared.end || own.next < own.end) {
        int order = shared.next == shared.end ? 1
                    : own.next == own.end     ? -1
                                              : strcmp(shared.next->path.text, own.next->path.text);
        merge(builder, host, order <= 0 ? shared.next : NULL, order >= 0 ? own.next : NULL);
        shared.next += order <= 0;
        own.next += order >= 0;
    }
}

/* Takes that host's sections from the front of `all`. */
static struct sections take_sections(struct sections *all, const struct host_config *host) {
    struct location_config *first = all->next;
    while (all->next < all->end && all->next->host == host)
        all->next++;
    return (struct sections){first, all->next};
}

void merge_locations(struct builder *builder) {
    struct config *config = builder->config;
    features_unset(IN_LOCATION, add_section(builder, (struct word){.text = "/"}));
    combine_sections(builder);
    struct sections all = {config->locations, config->locations + config->location_count};
    struct sections top = take_sections(&all, &config->hosts[0]), shared = top;
    size_t virtual_count = config->host_count - 1;
    if (virtual_count * (size_t)(top.end - top.next) > MAX_INHERITED_LOCATIONS) {
        diag_add(builder->diag, config->hosts[virtual_count].pos,
                 "the virtual hosts inherit more than %d locations in all; move some from the "
                 "top level into the hosts that need them",
                 MAX_INHERITED_LOCATIONS);
        shared.end = shared.next + 1;
    }
    size_t most = config->location_count + virtual_count * (size_t)(shared.end - shared.next);
    config->locations = must(arena_alloc(&config->arena, most * sizeof *config->locations));
    config->location_count = 0;
    merge_host(builder, &config->hosts[0], (struct sections){top.end, top.end}, top);
    for (size_t i = 1; i <= virtual_count; i++)
        merge_host(builder, &config->hosts[i], shared, take_sections(&all, &config->hosts[i]));
}
