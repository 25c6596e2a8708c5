/* Records what skipped lines contain, and words the warning or error. */
#include "config/syntax/skipped.h"

#include "base/must.h"

#include <string.h>

static void add_location(struct skipped *skipped, const char *path) {
    const char *first = skipped->first_location;
    size_t size = first ? strlen(first) : 0;
    if (first)
        skipped->has_other_location |= !skipped->mounts_module || strncmp(path, first, size) != 0 ||
                                       (path[size] && path[size] != '/');
    else
        skipped->first_location = path;
}

bool skipped_needs_argument(const char *name) {
    return eg_strcasecmp(name, "<Location") == 0 || eg_strcasecmp(name, "SetHandler") == 0;
}

void skipped_add_rule(struct skipped *skipped, const char *name, struct source_pos pos) {
    if (!skipped->rule) {
        skipped->rule = name;
        skipped->rule_pos = pos;
    }
}

void skipped_add_line(struct skipped *skipped, const char *name, const char *argument,
                      struct source_pos pos) {
    skipped->has_lines = true;
    if (eg_strcasecmp(name, "<Location") == 0)
        add_location(skipped, argument ? argument : "");
    else if (argument && skipped->module && eg_strcasecmp(name, "SetHandler") == 0)
        skipped->mounts_module |= same_module_name(argument, skipped->module);
    if (is_access_rule(name) || (skipped_is_httpd_module(skipped) && maps_a_path(name)))
        skipped_add_rule(skipped, name, pos);
}

void skipped_report(const struct skipped *skipped, const struct node *node,
                    struct document *document, struct diagnostics *diag) {
    const char *module = skipped->module, *replacement = httpd_module_replacement(module);
    bool is_httpd_module = httpd_has_module(module);
    /* A block that mounts its own module was written for eagerd, and may protect that mount. */
    if ((skipped->mounts_module && !skipped->has_other_location) ||
        !(is_httpd_module ? skipped->has_lines : skipped->rule != NULL))
        return;
    struct arena *arena = &document->arena;
    const char *cause = "no LoadModule above has that name";
    if (replacement)
        cause = must(
            arena_format(arena, "no line above says: LoadModule %s \"${EAGERD_MODULES}/mod_%s.so\"",
                         replacement, replacement));
    else if (is_httpd_module)
        cause = must(arena_format(arena, "eagerd lacks that module of httpd, %s", module));
    if (!skipped->rule)
        diag_add(&document->warnings, node->pos, "%s %s> is skipped, since %s", node->name,
                 node->words[0], cause);
    else
        diag_add(is_httpd_module ? diag : &document->warnings, node->pos,
                 "%s %s> is skipped, and with it the %s at %s:%u, since %s; %s, or remove "
                 "the block",
                 node->name, node->words[0], skipped->rule, skipped->rule_pos.file,
                 skipped->rule_pos.line, cause,
                 is_httpd_module && !replacement ? "write its rules with Require and Redirect"
                                                 : "put that line above it");
}
