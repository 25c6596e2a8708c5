/* A module loaded into this process. A module is never unloaded: a thread or a callback that it
 * left behind would then run into unmapped memory. */
#pragma once

#include "config/config.h"
#include "eagerd_hooks.h"

struct eg_module {
    const struct module_config *config;
    const eg_descriptor *descriptor; /* NULL until the module is loaded */
    struct site *site;
    bool started;
    eg_wrapper wrapper; /* all NULL without eg_set_wrapper */
};

/* The module whose code this thread is in, or NULL. */
extern _Thread_local const struct eg_module *current_module;

/* The name for a line in the log. `module` may be NULL, or still loading. */
static inline const char *module_log_name(const struct eg_module *module) {
    return !module              ? "module"
           : module->descriptor ? module->descriptor->name
                                : module->config->name;
}

/* `file` is the path in the config, or a snapshot's copy of that file. */
bool module_load(struct eg_module *module, const struct module_config *config, const char *file,
                 struct diagnostics *diag);
bool module_start(struct eg_module *module, struct diagnostics *diag);
/* Does nothing unless the module has started. */
void module_stop(struct eg_module *module);

/* Call module_enter before a start or an init, and with NULL after it. One that fails has usually
 * just logged why, and whoever deploys it wants to know. So module_last_logged gives `; it logged:
 * ...` with the last warning or error since module_enter, or "". */
void module_enter(const struct eg_module *module);
bool module_is_setting_up(const struct eg_module *module); /* on this thread */
void module_note_logged(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));
const char *module_last_logged(void);

/* What a callback or a handler returned, in words: "-1001 (an argument is not valid)", or "7". */
struct result_text {
    char text[64];
};
struct result_text module_result(int result);

/* NULL if the module has none, or did not load. */
static inline const eg_interceptor *interceptor_of(const struct eg_module *module) {
    return module->descriptor ? module->descriptor->interceptor : NULL;
}
