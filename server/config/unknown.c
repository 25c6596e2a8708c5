/* Explains a directive that neither the core nor a loaded module has. */
#include "config/directive.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Names from httpd's and Tomcat's files whose nearest in spelling is not the nearest in meaning. */
static const char *const COUNTERPARTS[][2] = {
    {"MaxRequestWorkers", "MaxThreads"},
    {"MaxClients", "MaxThreads"},
    {"ThreadsPerChild", "MaxThreads"},
    {"MaxSpareThreads", "MaxIdleTime"},
    {"PidFile", "RuntimeDir"},
    {"DefaultRuntimeDir", "RuntimeDir"},
    {"TransferLog", "CustomLog"},
    {"AcceptCount", "ListenBacklog"},
    {"RedirectMatch", "Redirect"},
    {"Order", "Require"},
    {"Allow", "Require"},
    {"Deny", "Require"},
    {NULL},
};

/* The directives of bundled modules that are often met. */
static const char *const BUNDLED_OWNERS[][2] = {
    {"DocumentRoot", "static"},
    {"DirectoryIndex", "static"},
    {"Header", "headers"},
    {"AddOutputFilterByType", "deflate"},
    {"SetOutputFilter", "deflate"},
    {"AuthType", "auth_basic"},
    {"AuthName", "auth_basic"},
    {"AuthUserFile", "auth_basic"},
    {"RemoteIPHeader", "remoteip"},
    {"RemoteIPInternalProxy", "remoteip"},
    {"RemoteIPTrustedProxy", "remoteip"},
    {"Database", "notes"},
    {NULL},
};

/* Or NULL. */
static const char *look_up(const char *const (*pairs)[2], const char *name) {
    while ((*pairs)[0] && strcasecmp(name, (*pairs)[0]) != 0)
        pairs++;
    return (*pairs)[1];
}

/* What an unknown section holds is searched for typos too. */
void directive_report_unknown(const struct node *node, struct nearest nearest,
                              struct report *report) {
    if (report_is_full(report)) /* the search is slow, and this may be no config file at all */
        return;
    const char *owner = look_up(BUNDLED_OWNERS, node->name);
    const char *counterpart = look_up(COUNTERPARTS, node->name);
    bool is_section = node->name[0] == '<';
    char section[32];
    snprintf(section, sizeof section, "<%s", node->name);
    nearest.wanted = node->name + is_section;
    for (size_t i = 0; i < directive_count; i++)
        if ((directives[i].name[0] == '<') == is_section)
            nearest_offer(&nearest, directives[i].name + is_section);
    if (strchr(node->name, '=') || strstr(node->name, "://")) /* it may be a secret */
        report_add(
            report, node->place,
            "the line starts with an option or a URL, not a directive; a directive takes its "
            "value after a blank, and continues only after a \\ at the end of a line");
    else if (!is_section && directive_find(section, IN_ANY))
        report_add(report, node->place, "%s is a section; write: %s %s>", node->name, section,
                   directive_find(section, IN_ANY)->syntax);
    else if (owner)
        report_add(report, node->place,
                   "unknown directive \"%s\": its module is not loaded; add: LoadModule %s "
                   "\"${EAGERD_MODULES}/mod_%s.so\"",
                   node->name, owner, owner);
    else if (strncasecmp(node->name, "SSLCA", 5) == 0 ||
             strncasecmp(node->name, "SSLVerify", 9) == 0)
        report_add(report, node->place,
                   "unknown directive \"%s\": eagerd has no client certificates", node->name);
    else if (counterpart)
        report_add(report, node->place, "unknown directive \"%s\"; eagerd has \"%s\" in its place",
                   node->name, counterpart);
    else
        report_add(report, node->place, "unknown %s \"%s\"%s%s",
                   is_section ? "section" : "directive", nearest.wanted,
                   nearest_is_typo(&nearest) ? ""
                   : is_section              ? ", which eagerd does not support"
                                : ": eagerd does not support it, or its module is not loaded",
                   nearest_hint(&nearest));
    for (const struct node *child = node->children; child; child = child->next)
        if (!directive_find(child->name, IN_ANY))
            directive_report_unknown(child, (struct nearest){0}, report);
}
