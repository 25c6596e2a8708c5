/* Finds the most specific of a mount's routes for a method and a path. */
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "eagerd.h"

#include <stdbool.h>

enum {
    MAX_ROUTE_SEGMENTS = 32
};

struct segment {
    enum {
        SEGMENT_LITERAL,
        SEGMENT_ONE,  /* {name} */
        SEGMENT_REST, /* {name...} */
    } kind;
    const char *text; /* the literal, or the name */
};

struct route {
    const char *pattern; /* as written */
    const char *label;   /* for logs: the method, and the pattern with the mount's host and path */
    const char *method;  /* NULL: any but an extension method */
    struct segment *segments;
    size_t segment_count;
    eg_handler handler;
    bool is_streamed;     /* the handler takes the body as it comes */
    size_t number;        /* its index in the router */
    unsigned handle_name; /* from handle_name_route */
    struct route *next;   /* another route with the same path */
};

/* A tree with a level for each segment. All zero is an empty router. */
struct router {
    struct router_node *root;
    size_t route_count;
    struct route *newest;
};

/* Returns NULL, or what is wrong with the pattern. `prefix` is the label of the mount's location.
 */
const char *router_add(struct router *router, struct arena *arena, const char *prefix,
                       const char *pattern, eg_handler handler);

/* `path` is normalised and relative to the mount, so it is "" or starts with '/'. */
const struct route *router_match(const struct router *router, const char *method,
                                 bool extension_method, const char *path);

/* Adds the value of an Allow header for the path. False if no route has that path. */
bool router_allow(const struct router *router, const char *path, struct text *allow);
