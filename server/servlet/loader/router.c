/* The router is a tree of path segments. Matching tries a literal, then {name}, then {name...}. It
 * enters each node once at most, so its time is bounded by the routes, whatever the path. */
#include "servlet/loader/router.h"

#include "base/chars.h"
#include "base/must.h"

#include <xxhash.h>

struct literal {
    const char *text;
    struct router_node *node;
};

struct router_node {
    struct literal *literals; /* a hash table, at most half full */
    size_t literal_count, slot_count;
    struct router_node *one, *rest;
    struct route *routes; /* the routes whose path ends here */
};

/* ---- Patterns ---- */

static const char *parse_segment(struct segment *segment, char *text) {
    size_t size = strlen(text);
    *segment = (struct segment){SEGMENT_LITERAL, text};
    if (strcmp(text, ".") == 0 || strcmp(text, "..") == 0)
        return "no path has a . or .. segment";
    /* Refuse other routers' syntax for parameters: taken as a literal, it would never match. */
    if (is_one_of(text[0], ":<*"))
        return "write a parameter as {name}, and the rest of a path as {name...}";
    if (text[0] != '{' && strchr(text, '?'))
        return "a pattern has no query; read that with eg_query";
    if (!strpbrk(text, "{}"))
        return NULL;
    if (text[0] != '{' || text[size - 1] != '}')
        return "a parameter must be a whole segment, like /{name}";
    bool rest = size >= 5 && strcmp(text + size - 4, "...}") == 0;
    text[size - (rest ? 4 : 1)] = '\0';
    *segment = (struct segment){rest ? SEGMENT_REST : SEGMENT_ONE, ++text};
    text += alphanumeric_length(text, "_-");
    return *text || text == segment->text ? "a parameter's name is letters, digits, _ and -" : NULL;
}

static const char *parse_path(struct route *route, struct arena *arena, const char *path) {
    if (path[0] != '/')
        return "the path must start with /, as in \"GET /{id}\"";
    if (strstr(path, "//"))
        return "no path has a doubled slash";
    if (is_blank(path[strlen(path) - 1]))
        return "it ends with a blank";
    for (const char *at = path; *at; at++) {
        if (is_control(*at))
            return "it has a control character";
        if (*at == '%' && hex_value(at[1]) >= 0 && hex_value(at[2]) >= 0)
            return "write the path decoded, with no % escapes";
    }
    char *rest = path[1] ? must(arena_string(arena, path + 1)) : NULL;
    for (char *text; (text = strsep(&rest, "/"));) {
        if (route->segment_count == MAX_ROUTE_SEGMENTS)
            return "it has more than 32 segments";
        struct segment *segment = ARENA_ADD(arena, route->segments, route->segment_count);
        const char *problem = parse_segment(segment, text);
        if (problem)
            return problem;
        if (segment->kind == SEGMENT_REST && rest)
            return "{name...} must be the last segment";
        for (const struct segment *other = route->segments; other < segment; other++)
            if (other->kind != SEGMENT_LITERAL && segment->kind != SEGMENT_LITERAL &&
                strcmp(other->text, segment->text) == 0)
                return "two parameters have the same name";
    }
    return NULL;
}

static const char *parse(struct route *route, struct arena *arena, const char *prefix) {
    const char *path = route->pattern;
    size_t method_size = token_length(path, strlen(path));
    if (method_size > 0 && is_blank(path[method_size])) {
        route->method = must(arena_copy(arena, path, method_size));
        path += method_size + strspn(path + method_size, " \t");
        if (strpbrk(route->method, "abcdefghijklmnopqrstuvwxyz"))
            return "write the method in capitals";
        if (strpbrk(route->method, "*|"))
            return "a route has one method; leave the method out to take any";
    }
    size_t size = strlen(prefix);
    bool at_root = prefix[size - 1] == '/';
    route->label = must(arena_format(arena, "%s%s%.*s%s", route->method ? route->method : "",
                                     route->method ? " " : "", (int)(size - at_root), prefix,
                                     at_root || strcmp(path, "/") != 0 ? path : ""));
    return parse_path(route, arena, path);
}

/* ---- The tree ---- */

/* The slot that has the literal, or the free slot for it. Only modules add literals, so a client
 * cannot cause collisions. */
static struct literal *slot_for(const struct router_node *node, const char *text, size_t size) {
    for (size_t at = (size_t)XXH3_64bits(text, size);; at++) {
        struct literal *slot = &node->literals[at & (node->slot_count - 1)];
        if (!slot->text || (strncmp(text, slot->text, size) == 0 && slot->text[size] == '\0'))
            return slot;
    }
}

static void grow_literals(struct router_node *node, struct arena *arena) {
    struct router_node old = *node;
    node->slot_count = old.slot_count ? 2 * old.slot_count : 4;
    node->literals = must(arena_zalloc(arena, node->slot_count * sizeof *node->literals));
    for (size_t i = 0; i < old.slot_count; i++)
        if (old.literals[i].text)
            *slot_for(node, old.literals[i].text, strlen(old.literals[i].text)) = old.literals[i];
}

static struct router_node *ensure(struct router_node **node, struct arena *arena) {
    if (!*node)
        *node = must(arena_zalloc(arena, sizeof **node));
    return *node;
}

static struct router_node *child_for(struct router_node *node, struct arena *arena,
                                     const struct segment *segment) {
    if (segment->kind != SEGMENT_LITERAL)
        return ensure(segment->kind == SEGMENT_ONE ? &node->one : &node->rest, arena);
    if (2 * node->literal_count >= node->slot_count)
        grow_literals(node, arena);
    struct literal *slot = slot_for(node, segment->text, strlen(segment->text));
    node->literal_count += !slot->text;
    slot->text = segment->text;
    return ensure(&slot->node, arena);
}

/* A NULL method finds the route that names none. */
static const struct route *with_method(const struct route *route, const char *method) {
    while (route && !(route->method && method ? strcmp(route->method, method) == 0
                                              : route->method == method))
        route = route->next;
    return route;
}

const char *router_add(struct router *router, struct arena *arena, const char *prefix,
                       const char *pattern, eg_handler handler) {
    struct route *route = must(arena_alloc(arena, sizeof *route));
    *route = (struct route){.pattern = must(arena_string(arena, pattern)), .handler = handler};
    const char *problem = parse(route, arena, prefix);
    if (problem)
        return problem;
    struct router_node *node = ensure(&router->root, arena);
    for (size_t i = 0; i < route->segment_count; i++)
        node = child_for(node, arena, &route->segments[i]);
    const struct route *rival = with_method(node->routes, route->method);
    if (rival)
        return must(arena_format(arena, "it ties with \"%s\"", rival->pattern));
    struct route **last = &node->routes;
    while (*last)
        last = &(*last)->next;
    *last = router->newest = route;
    route->number = router->route_count++;
    return NULL;
}

/* ---- Matching ---- */

struct search {
    const char *method;
    bool extension_method;
    struct text *allow; /* if set, the search only collects the path's methods here */
    size_t allow_start;
};

static void allow_method(const struct search *search, const char *method) {
    struct text *allow = search->allow;
    size_t size = strlen(method);
    for (const char *at = text_end(allow) + search->allow_start; *at; at += strspn(at, ", ")) {
        size_t listed = strcspn(at, ",");
        if (listed == size && strncmp(at, method, size) == 0)
            return;
        at += listed;
    }
    if (allow->size > search->allow_start)
        text_string(allow, ", ");
    text_string(allow, method);
}

static const struct route *choose(const struct route *routes, const struct search *search) {
    if (search->allow) {
        static const char *const usual[] = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", NULL};
        for (; routes; routes = routes->next) {
            for (const char *const *method = usual; !routes->method && *method; method++)
                allow_method(search, *method);
            if (routes->method)
                allow_method(search, routes->method);
            if (routes->method && strcmp(routes->method, "GET") == 0)
                allow_method(search, "HEAD");
        }
        return NULL;
    }
    const struct route *route = with_method(routes, search->method);
    if (!route && strcmp(search->method, "HEAD") == 0)
        route = with_method(routes, "GET");
    return route || search->extension_method ? route : with_method(routes, NULL);
}

static const struct route *walk(const struct router_node *node, const char *path,
                                const struct search *search) {
    const struct route *route = NULL;
    if (!node)
        return NULL;
    if (!*path) {
        route = choose(node->routes, search);
    } else {
        const char *segment = path + 1, *end = strchrnul(segment, '/');
        if (node->literals)
            route = walk(slot_for(node, segment, (size_t)(end - segment))->node, end, search);
        if (!route && end > segment)
            route = walk(node->one, end, search);
    }
    return route || !node->rest ? route : choose(node->rest->routes, search);
}

static const struct route *search_tree(const struct router *router, const char *path,
                                       const struct search *search) {
    return walk(router->root, strcmp(path, "/") == 0 ? "" : path, search);
}

const struct route *router_match(const struct router *router, const char *method,
                                 bool extension_method, const char *path) {
    return search_tree(router, path,
                       &(struct search){.method = method, .extension_method = extension_method});
}

bool router_allow(const struct router *router, const char *path, struct text *allow) {
    struct search search = {.allow = allow, .allow_start = allow->size};
    search_tree(router, path, &search);
    if (allow->size == search.allow_start)
        return false;
    allow_method(&search, "OPTIONS");
    return true;
}
