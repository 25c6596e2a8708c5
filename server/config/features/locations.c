/* Checks and normalises the path of a <Location>, and looks paths up. */
#include "config/features/builder.h"

#include <stdlib.h>

enum {
    MAX_PATH_BYTES = 1024 /* bounds memory: each host's location labels copy the path */
};

/* Normalizes the path in place, as a request's path is. Returns why no request could match it, or
 * NULL. */
static const char *normalize_path(char *path) {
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

struct location_config *add_section(struct builder *builder, struct word path) {
    struct config *config = builder->config;
    struct location_config *location = CONFIG_ADD(config, locations, location_count);
    *location = (struct location_config){builder->host, path, .order = config->location_count};
    return location;
}

void apply_location(struct builder *builder, const struct node *node) {
    char *path = must(arena_string(&builder->config->arena, node->words[0]));
    const char *problem = normalize_path(path);
    if (problem) {
        diag_add(builder->diag, node->pos, "<Location %.200s>: %s", node->words[0], problem);
        /* Keep the section under a unique dummy path, so that its content is still checked. */
        path =
            must(arena_format(&builder->config->arena, "/?%zu", builder->config->location_count));
    }
    builder->section = add_section(builder, (struct word){path, node->pos});
    builder->context = IN_LOCATION;
}

size_t path_parent_size(const char *path, size_t size) {
    return (size_t)((const char *)memrchr(path, '/', size) - path);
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
        size = path_parent_size(path, host->longest_location + 1);
    for (; size > 1; size = path_parent_size(path, size)) {
        const struct location_config *found =
            bsearch(&(struct prefix){path, size}, host->locations, host->location_count,
                    sizeof *found, compare_prefix);
        if (found)
            return found;
    }
    return &host->locations[0];
}
