/* <Location> sections: their paths, their merging, and finding the one for a request. */
#include "base/must.h"
#include "base/nearest.h"
#include "config/apply.h"
#include "eagerd.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_INHERITED_LOCATIONS = 250000,
    MAX_PATH_BYTES = 1024, /* each host has a label for each location, with its path in it */
};

/* Gives the path the form that a request's has, or says why none could match it. */
static const char *tidy_path(char *path) {
    if (path[0] != '/')
        return "the path must start with /";
    if (strpbrk(path, "*?"))
        return "wildcards are not supported; a location covers all below its path anyway";
    if (strpbrk(path, "{}"))
        return "parameters belong in the module's routes, not in a location";
    if (strchr(path, '%'))
        return "write the path decoded, with no % escapes";
    char *out = path;
    for (const char *at = path; *(at += strspn(at, "/"));) {
        size_t size = strcspn(at, "/");
        if (size <= 2 && strspn(at, ".") == size)
            return "the path must not have a . or .. segment";
        *out++ = '/';
        memmove(out, at, size);
        out += size;
        at += size;
    }
    out[out == path] = '\0';
    return out - path > MAX_PATH_BYTES ? "the path is longer than 1024 bytes" : NULL;
}

static struct location_config *add(struct builder *builder, struct word path) {
    struct config *config = builder->config;
    struct location_config *location = CONFIG_ADD(config, locations, location_count);
    location->host = builder->host;
    location->path = path;
    location->order = config->location_count;
    directives_clear(IN_LOCATION, location);
    return location;
}

void apply_location(struct builder *builder, const struct node *node) {
    char *path = must(arena_string(&builder->config->arena, node->words[0]));
    const char *problem = tidy_path(path);
    if (problem) {
        diag_add(builder->diag, node->pos, "<Location %.200s>: %s", node->words[0], problem);
        /* Kept under a path of its own, so that its content is checked too. */
        path =
            must(arena_format(&builder->config->arena, "/?%zu", builder->config->location_count));
    }
    builder->section = add(builder, (struct word){path, node->pos});
    directives_apply_all(builder, node->children, IN_LOCATION, builder->section);
    note_guards(builder, node);
    builder->section = NULL;
}

static int by_host_path_and_order(const void *left, const void *right) {
    const struct location_config *a = left, *b = right;
    if (a->host != b->host)
        return a->host < b->host ? -1 : 1;
    int order = strcmp(a->path.text, b->path.text);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static void add_all(struct config *config, struct indexes *first, const struct indexes *later) {
    for (size_t i = 0; i < later->count; i++)
        indexes_add(config, first, later->items[i]);
}

static void combine(struct builder *builder, struct location_config *first,
                    const struct location_config *later) {
    if (first->handler.text && later->handler.text)
        diag_add(builder->diag, later->handler.pos, "%s already has a SetHandler at %s:%u",
                   first->path.text, first->handler.pos.file, first->handler.pos.line);
    if (later->handler.text)
        first->handler = later->handler;
    if (later->executor_name.text)
        first->executor_name = later->executor_name;
    if (later->body_limit != UNSET)
        first->body_limit = later->body_limit;
    combine_guards(builder, first, later);
    combine_redirects(&first->redirects, &later->redirects);
    add_all(builder->config, &first->written.requirements, &later->written.requirements);
    add_all(builder->config, &first->written.filters, &later->written.filters);
    add_all(builder->config, &first->written.deferred, &later->written.deferred);
}

bool find_module(struct builder *builder, const char *directive, struct word name, size_t *index) {
    const struct config *config = builder->config;
    struct nearest nearest = {.wanted = name.text};
    for (size_t i = 0; i < config->module_count; i++) {
        if (same_module_name(config->modules[i].name, name.text)) {
            *index = i;
            return true;
        }
    }
    for (size_t i = 0; i < config->module_count && !diag_is_full(builder->diag); i++)
        nearest_offer(&nearest, config->modules[i].name);
    return diag_add(builder->diag, name.pos, "%s: no LoadModule has the name \"%s\"%s",
                      directive, name.text,
                      strcmp(name.text, "server-status") == 0
                          ? "; load mod_status.so, and write: SetHandler status"
                          : nearest_hint(&nearest));
}

static void resolve_handler(struct builder *builder, struct location_config *location) {
    bool mounts = eg_strcasecmp(location->handler.text, "None") != 0 &&
                  find_module(builder, "SetHandler", location->handler, &location->module);
    location->mount = mounts ? location : NULL;
}

static void resolve_executor(struct builder *builder, struct location_config *location) {
    char memory[512];
    struct text problem = TEXT_IN(memory);
    if (diag_is_full(builder->diag)) /* the search for a typo is slow */
        return;
    if (!config_find_executor(builder->config, location->executor_name.text, &location->executor,
                              &problem))
        diag_add(builder->diag, location->executor_name.pos, "Executor: %s",
                   text_end(&problem));
}

static int by_name_and_order(const void *left, const void *right, void *lines) {
    const struct deferred *all = lines;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int order = eg_strcasecmp(all[a].node->name, all[b].node->name);
    return order ? order : (a > b) - (a < b);
}

/* Gives the lines the order and the number that a deferred_group has. */
static void group_deferred(struct config *config, struct indexes *lines) {
    for (size_t i = 0; i < lines->count; i++)
        config->deferred[lines->items[i]].group = lines->items[0];
    if (lines->count > 0)
        qsort_r(lines->items, lines->count, sizeof(size_t), by_name_and_order, config->deferred);
}

/* Puts the lines inside those that hold at the location so far. */
static void merge_deferred(struct config *config, struct location_config *location,
                           const struct indexes *lines) {
    if (lines->count == 0)
        return;
    struct deferred_group *group = must(arena_alloc(&config->arena, sizeof *group));
    *group = (struct deferred_group){*lines, config->deferred[lines->items[0]].group,
                                     location->deferred};
    location->deferred = group;
}

const struct deferred *deferred_find(const struct config *config,
                                     const struct deferred_group *group, const char *name) {
    const struct deferred *found = NULL;
    for (size_t low = 0, high = group->lines.count; low < high;) {
        size_t middle = (low + high) / 2;
        const struct deferred *line = &config->deferred[group->lines.items[middle]];
        int order = eg_strcasecmp(name, line->node->name);
        found = order == 0 ? line : found;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return found;
}

/* Leaves one section for each host and path, sorted, with its names looked up. */
static void settle_sections(struct builder *builder) {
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
    for (struct location_config *section = sections; section < sections + kept; section++) {
        if (section->handler.text)
            resolve_handler(builder, section);
        if (section->executor_name.text)
            resolve_executor(builder, section);
        gather_filters(builder, section);
        gather_requirements(builder, section);
        group_deferred(config, &section->written.deferred);
    }
}

static void overlay(struct builder *builder, struct location_config *location,
                    const struct location_config *section) {
    if (section->handler.text) {
        location->mount = section->mount;
        location->module = section->module;
    }
    if (section->executor_name.text)
        location->executor = section->executor;
    if (section->body_limit != UNSET)
        location->body_limit = section->body_limit;
    if (section->requirements)
        location->requirements = section->requirements;
    merge_filters(builder, location, section);
    merge_redirects(builder, &location->redirects, &section->redirects);
    merge_deferred(builder->config, location, &section->written.deferred);
}

/* What stands outside any <Location>. */
static struct location_config outermost(struct config *config, const struct host_config *host) {
    struct location_config location = {.host = host, .body_limit = host->body_limit};
    merge_deferred(config, &location, &config->hosts[0].deferred);
    if (host->is_virtual)
        merge_deferred(config, &location, &host->deferred);
    return location;
}

/* The size of `path` without its last segment. */
static size_t parent_size(const char *path, size_t size) {
    return (size_t)((const char *)memrchr(path, '/', size) - path);
}

/* Gives the host its next location, from the top level's section of a path and its own. One of the
 * two may be NULL. A path sorts after those around it, so they are merged by now. */
static void merge(struct builder *builder, struct host_config *host,
                  const struct location_config *shared, struct location_config *own) {
    static const struct location_config silent = {.path.text = "/", .body_limit = UNSET};
    struct config *config = builder->config;
    struct location_config *location = &config->locations[config->location_count++];
    const struct location_config *first = shared ? shared : &silent, *second = own ? own : &silent;
    struct word path = own ? own->path : first->path;
    size_t size = strlen(path.text);
    if (own && own->mount) /* from now on, also for the hosts that share it */
        own->mount = location;

    const struct location_config *outer =
        size > 1 ? host_locate(host, path.text, parent_size(path.text, size)) : NULL;
    *location = outer ? *outer : outermost(config, host);
    location->path = path;
    location->label = must(arena_format(&config->arena, "%s%s", host->label, path.text));
    location->handler = second->handler;
    location->executor_name = second->executor_name;
    if (first->handler.text || second->handler.text)
        location->names_executor = false;
    if (first->executor_name.text || second->executor_name.text)
        location->names_executor = true;
    overlay(builder, location, first);
    overlay(builder, location, second);
    merge_guards(builder, location, outer, (const struct location_config *const[]){first, second});
    host->location_count++;
    if (size > host->longest_location)
        host->longest_location = size;
}

struct sections {
    struct location_config *next, *end;
};

static void merge_host(struct builder *builder, struct host_config *host, struct sections shared,
                       struct sections own) {
    group_deferred(builder->config, &host->deferred);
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

/* Takes that host's from the front of `all`. */
static struct sections take_sections(struct sections *all, const struct host_config *host) {
    struct location_config *first = all->next;
    while (all->next < all->end && all->next->host == host)
        all->next++;
    return (struct sections){first, all->next};
}

void finish_locations(struct builder *builder) {
    struct config *config = builder->config;
    add(builder, (struct word){.text = "/"});
    settle_sections(builder);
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

size_t scope_rank(const struct host_config *host, const char *path,
                  const struct location_config *location) {
    if (host->is_virtual && host != location->host)
        return 0;
    const char *inner = location->path.text;
    size_t size = path ? strlen(path) : 0;
    if (size > 1 && (strncmp(path, inner, size) != 0 || (inner[size] && inner[size] != '/')))
        return 0;
    return 1 + 2 * size + host->is_virtual;
}

struct prefix {
    const char *path;
    size_t size;
};

static int compare_prefix(const void *key, const void *item) {
    const struct prefix *prefix = key;
    const char *path = ((const struct location_config *)item)->path.text;
    int order = strncmp(prefix->path, path, prefix->size);
    return order ? order : -(path[prefix->size] != '\0');
}

const struct location_config *host_locate(const struct host_config *host, const char *path,
                                          size_t size) {
    if (size > host->longest_location)
        size = parent_size(path, host->longest_location + 1);
    for (; size > 1; size = parent_size(path, size)) {
        const struct location_config *found =
            bsearch(&(struct prefix){path, size}, host->locations, host->location_count,
                    sizeof *found, compare_prefix);
        if (found)
            return found;
    }
    return &host->locations[0];
}
