/* A directive as the config file has it, after variables and conditions. */
#pragma once

#include "base/diagnostics.h"
#include "eagerd.h"

/* One directive, or a section with the directives in it. */
struct node {
    struct source_pos pos;
    const char *name; /* as written; a section's starts with '<' */
    const char **words;
    size_t word_count;
    struct node *children, *next;
    /* An enclosing <IfModule !NAME> that is true only because eagerd lacks that module of httpd; or
     * NULL. A snapshot does not keep it. */
    const struct node *condition;
};

/* An argument with its position, so that a later error can point back to it. */
struct word {
    const char *text; /* NULL if not given */
    struct source_pos pos;
};

/* The first node of that name, in any letter case, from `node` on; or NULL. */
static inline const struct node *node_find(const struct node *node, const char *name) {
    while (node && eg_strcasecmp(node->name, name) != 0)
        node = node->next;
    return node;
}
