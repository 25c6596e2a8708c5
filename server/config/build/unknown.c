/* Guesses what was meant: a typo, a module that is not loaded, or a directive of httpd. */

#include "config/build/features.h"

#include <stdio.h>
#include <string.h>

static void offer_core_names(const struct node *node, struct nearest *nearest) {
    bool is_section = node->name[0] == '<';
    nearest->wanted = node->name + is_section;
    for (const struct feature *each = features; each->rows; each++)
        for (const struct directive *row = each->rows; row->name; row++)
            if ((row->name[0] == '<') == is_section)
                nearest_offer(nearest, row->name + is_section);
}

/* Whether to report a line inside an unknown section too. The modules are not loaded yet, so any
 * name may be a module's directive. Only sections, httpd's directives and likely typos are
 * reported. */
static bool is_surely_wrong(const struct node *node) {
    struct nearest nearest = {0};
    if (directive_find(node->name) || directive_bundled_owner(node->name))
        return false;
    offer_core_names(node, &nearest);
    return node->name[0] == '<' || httpd_directive_advice(node->name) || nearest_is_typo(&nearest);
}

void directive_report_unknown(const struct node *node, struct nearest nearest,
                              struct diagnostics *diag) {
    if (diag_is_full(diag)) /* the typo search is slow, and this may not be a config file */
        return;
    const char *owner = directive_bundled_owner(node->name);
    const char *advice = httpd_directive_advice(node->name);
    bool is_section = node->name[0] == '<';
    const char *kind = is_section ? "section" : "directive";
    char section[32];
    snprintf(section, sizeof section, "<%s", node->name);
    nearest.wanted = node->name;
    /* A misspelt directive of a loaded module may match a prefix in the list of httpd's
     * directives. */
    if (nearest_is_typo(&nearest) && nearest.distance == 1)
        advice = NULL;
    offer_core_names(node, &nearest);
    if (strchr(node->name, '=') || strstr(node->name, "://")) /* it may be a secret */
        diag_add(diag, node->pos,
                 "the line starts with an option or a URL, not a directive; a directive takes its "
                 "value after a blank, and continues only after a \\ at the end of a line");
    else if (!is_section && directive_find(section))
        diag_add(diag, node->pos, "%s is a section; write: %s %s>", node->name, section,
                 directive_find(section)->syntax);
    else if (owner)
        diag_add(diag, node->pos,
                 "unknown directive \"%s\": its module is not loaded; add: LoadModule %s "
                 "\"${EAGERD_MODULES}/mod_%s.so\"",
                 node->name, owner, owner);
    else if (advice)
        diag_add(diag, node->pos, "unknown %s \"%s\": it is httpd's; %s", kind, nearest.wanted,
                 advice);
    else if (eg_strcasecmp(node->name, "AcceptCount") == 0) /* Tomcat's */
        diag_add(diag, node->pos,
                 "unknown directive \"%s\"; eagerd has \"ListenBacklog\" in its place", node->name);
    else
        diag_add(diag, node->pos, "unknown %s \"%s\"%s", kind, nearest.wanted,
                 nearest_is_typo(&nearest) ? nearest_hint(&nearest)
                 : is_section              ? ", which eagerd does not support"
                              : ": eagerd does not support it, or its module is not loaded");
    for (const struct node *child = node->children; child; child = child->next)
        if (!diag_is_full(diag) && is_surely_wrong(child))
            directive_report_unknown(child, (struct nearest){0}, diag);
}
