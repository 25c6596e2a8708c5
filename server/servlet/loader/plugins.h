/* Joins the config's Collect, Notify and ConfigCentre lines to the modules that have their types.
 */
#pragma once

#include "servlet/loader/declarations.h"

struct eg_options {
    const struct plugin_config *plugin;
    const char **values; /* parallel to plugin->options */
};

/* What an eg_collector, an eg_notifier and an eg_centre have in common. */
struct plugin_type {
    enum plugin_kind kind;
    const char *name;
    struct declarations options;
    bool has_callback;
    const struct eg_module *module;
    union {
        const void *row;
        const eg_collector *collector;
        const eg_notifier *notifier;
        const eg_centre *centre;
    };
};

/* What the server keeps behind an eg_message, and behind an eg_watch. */
struct send_call {
    eg_message message;
    int64_t refusals; /* calls of eg_message_refused */
    int64_t retry_after_ms;
};

struct watch_call {
    eg_watch watch;
    void (*report)(const void *value, size_t size, const char *version);
    int64_t retry_after_ms;
};

/* A plugin's line, joined to its type. */
struct binding {
    struct plugin_type type; /* all NULL after an error */
    struct eg_options options;
};

struct bindings {
    struct arena arena;
    struct binding *collectors, *notifiers, *centres; /* parallel to the config's arrays */
};

/* Checks the modules' tables, and each line against its type. */
void bindings_make(struct site *site, struct diagnostics *diag);

/* Checks one line against its type among those modules, after binding_read_options. */
bool binding_check(struct binding *binding, const struct eg_module *modules, size_t module_count,
                   struct diagnostics *diag);

/* Unless `reads_secrets`, a value from env: or file: is "". */
bool binding_read_options(struct binding *binding, const struct plugin_config *plugin,
                          bool reads_secrets, struct arena *arena, struct diagnostics *diag);

/* Adds a module's text, with *** for whatever looks like part of a value from env: or file:. */
void binding_mask(const struct binding *binding, const char *text, struct text *masked);

/* For -L. */
void bindings_print_types(const struct eg_module *module);
