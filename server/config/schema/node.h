/* A parsed line of the config, after variables are expanded and conditions evaluated. */
#pragma once

#include "base/diagnostics.h"
#include "eagerd.h"

/* One directive, or a section with the directives in it. */
struct node {
    struct source_pos pos;
    const char *name; /* as written; a section's name starts with '<' */
    const char **words;
    size_t word_count;
    struct node *children, *next;
    /* The enclosing <IfModule !NAME>, if that is true only because eagerd lacks this module of
     * httpd; else NULL. Always NULL in a snapshot. */
    const struct node *condition;
};

/* An argument with its position, so that a later error can point back to it. */
struct word {
    const char *text; /* NULL if not given */
    struct source_pos pos;
};

/* The first node with that name among `node` and its later siblings, ignoring case; or NULL. */
static inline const struct node *node_find(const struct node *node, const char *name) {
    while (node && eg_strcasecmp(node->name, name) != 0)
        node = node->next;
    return node;
}
