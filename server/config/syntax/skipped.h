/* Looks for access rules in lines that eagerd skips but httpd may apply: an <IfModule> block for a
 * missing module, or a hidden file in an included folder. Dropping such a rule silently could
 * expose what it protects. */
#pragma once

#include "config/syntax/document.h"

/* What was found in one block or file. Set `module`, and leave the rest zero. */
struct skipped {
    const char *module; /* the missing module; NULL for a hidden file */
    bool has_lines;
    const char *first_location;
    bool mounts_module;      /* a SetHandler names `module` */
    bool has_other_location; /* a later <Location> is not below a first one that mounts `module` */
    const char *rule;        /* the name of the first access rule; or NULL */
    struct source_pos rule_pos;
};

static inline bool skipped_is_httpd_module(const struct skipped *skipped) {
    return skipped->module && httpd_has_module(skipped->module);
}

/* Whether skipped_add_line needs the first argument of this directive. */
bool skipped_needs_argument(const char *name);
/* Borrows both strings. `argument` is NULL if it is missing, unreadable or not needed. */
void skipped_add_line(struct skipped *skipped, const char *name, const char *argument,
                      struct source_pos pos);
/* Counts the line as an access rule, whatever its name. */
void skipped_add_rule(struct skipped *skipped, const char *name, struct source_pos pos);

/* Reports the skipped block that `node` opens. An access rule in a block for one of httpd's modules
 * is an error. Other findings go to the document's warnings. */
void skipped_report(const struct skipped *skipped, const struct node *node,
                    struct document *document, struct diagnostics *diag);
