/* <Location> sections: their paths, their merging, and finding the one for a request. */
#include "base/must.h"
#include "base/nearest.h"
#include "config/apply.h"

#include <stdlib.h>
#include <string.h>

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
    return NULL;
}

static struct location_config *add(struct config *config, struct word path) {
    struct location_config *location = CONFIG_ADD(config, locations, location_count);
    location->path = path;
    location->order = config->location_count;
    directives_clear(IN_LOCATION, location);
    if (strlen(path.text) > config->longest_location)
        config->longest_location = strlen(path.text);
    return location;
}

void apply_location(struct builder *builder, const struct node *node) {
    char *path = must(arena_string(&builder->config->arena, node->words[0]));
    const char *problem = tidy_path(path);
    if (problem) {
        report_add(builder->report, node->place, "<Location %s>: %s", node->words[0], problem);
        /* Kept under a path of its own, so that its content is checked too. */
        path =
            must(arena_format(&builder->config->arena, "/?%zu", builder->config->location_count));
    }
    struct location_config *location = add(builder->config, (struct word){path, node->place});
    directives_apply_all(builder, node->children, IN_LOCATION, location);
}

static int by_path_then_order(const void *left, const void *right) {
    const struct location_config *a = left, *b = right;
    int order = strcmp(a->path.text, b->path.text);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

static void combine(struct builder *builder, struct location_config *first,
                    const struct location_config *later) {
    if (first->handler.text && later->handler.text)
        report_add(builder->report, later->handler.place, "%s already has a SetHandler at %s:%u",
                   first->path.text, first->handler.place.file, first->handler.place.line);
    if (later->handler.text)
        first->handler = later->handler;
    if (later->executor_name.text)
        first->executor_name = later->executor_name;
    if (later->body_limit != UNSET)
        first->body_limit = later->body_limit;
}

bool find_module(struct builder *builder, const char *directive, struct word name, size_t *index) {
    const struct config *config = builder->config;
    struct nearest nearest = {.wanted = name.text};
    for (size_t i = 0; i < config->module_count; i++) {
        if (same_module_name(config->modules[i].name, name.text)) {
            *index = i;
            return true;
        }
        nearest_offer(&nearest, config->modules[i].name);
    }
    return report_add(builder->report, name.place, "%s: no LoadModule has the name \"%s\"%s",
                      directive, name.text, nearest_hint(&nearest));
}

static void resolve_handler(struct builder *builder, struct location_config *location) {
    bool mounts = strcasecmp(location->handler.text, "None") != 0 &&
                  find_module(builder, "SetHandler", location->handler, &location->module);
    location->mount = mounts ? location : NULL;
}

static void resolve_executor(struct builder *builder, struct location_config *location) {
    char memory[512];
    struct text problem = TEXT_IN(memory);
    if (!config_find_executor(builder->config, location->executor_name.text, &location->executor,
                              &problem))
        report_add(builder->report, location->executor_name.place, "Executor: %s",
                   text_end(&problem));
}

static void merge(struct builder *builder, struct location_config *location,
                  const struct location_config *outer) {
    location->mount = outer->mount;
    location->module = outer->module;
    location->executor = outer->executor;
    if (location->body_limit == UNSET)
        location->body_limit = outer->body_limit;
    if (location->handler.text)
        resolve_handler(builder, location);
    if (location->executor_name.text)
        resolve_executor(builder, location);
    location->names_executor =
        location->executor_name.text || (!location->handler.text && outer->names_executor);
    merge_filters(builder, location, outer);
    merge_requirements(builder, location, outer);
}

/* The size of `path` without its last segment. */
static size_t parent_size(const char *path, size_t size) {
    return (size_t)((const char *)memrchr(path, '/', size) - path);
}

void finish_locations(struct builder *builder) {
    struct config *config = builder->config;
    add(config, (struct word){.text = "/"});
    struct location_config *locations = config->locations;
    qsort(locations, config->location_count, sizeof *locations, by_path_then_order);

    size_t kept = 1;
    for (size_t i = 1; i < config->location_count; i++) {
        if (strcmp(locations[kept - 1].path.text, locations[i].path.text) == 0)
            combine(builder, &locations[kept - 1], &locations[i]);
        else
            locations[kept++] = locations[i];
    }
    config->location_count = kept;

    /* A path sorts after those around it, so they are merged by the time it needs them. */
    merge(builder, &locations[0], &(struct location_config){.body_limit = config->body_limit});
    for (size_t i = 1; i < kept; i++) {
        const char *path = locations[i].path.text;
        merge(builder, &locations[i], config_locate(config, path, parent_size(path, strlen(path))));
    }
}

bool location_reaches(const char *outer, const char *path) {
    size_t size = outer && outer[1] ? strlen(outer) : 0;
    return size == 0 ||
           (strncmp(outer, path, size) == 0 && (path[size] == '\0' || path[size] == '/'));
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

const struct location_config *config_locate(const struct config *config, const char *path,
                                            size_t size) {
    if (size > config->longest_location)
        size = parent_size(path, config->longest_location + 1);
    for (; size > 1; size = parent_size(path, size)) {
        const struct location_config *found =
            bsearch(&(struct prefix){path, size}, config->locations, config->location_count,
                    sizeof *found, compare_prefix);
        if (found)
            return found;
    }
    return &config->locations[0];
}
