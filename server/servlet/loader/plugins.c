/* Finds each plugin's type among the modules, checks its options, and keeps secrets out of
 * messages. */
#include "servlet/loader/plugins.h"

#include "base/log.h"
#include "base/must.h"
#include "base/nearest.h"
#include "servlet/loader/site.h"

enum {
    REVEALING_BYTES = 8 /* this much of a secret is masked wherever it appears */
};

static const struct {
    const char *directive, *before_type, *after_type, *noun, *callback, *bundled;
    const char *servers_options[5];
} KINDS[] = {
    [PLUGIN_COLLECTOR] = {"Collect",
                          "",
                          "",
                          "collector",
                          "it has no collect function",
                          "the bundled one needs LoadModule status",
                          {"every"}},
    [PLUGIN_NOTIFIER] = {"Notify",
                         " NAME",
                         "",
                         "notifier",
                         "it has no send function",
                         "the bundled ones need LoadModule notify",
                         {"timeout", "per-minute", "executors", "kinds"}},
    [PLUGIN_CENTRE] =
        {"ConfigCentre",
         "",
         " ADDRESS KEY",
         "config centre",
         "it has no watch function",
         "etcd, zookeeper, consul, nacos and apollo each need the LoadModule of that name",
         {"timeout", "every"}},
};

/* ---- Types ---- */

/* False past the last. */
static bool type_at(const struct eg_module *module, enum plugin_kind kind, size_t index,
                    struct plugin_type *type) {
    const eg_descriptor *descriptor = module->descriptor;
    *type = (struct plugin_type){0};
    if (!descriptor)
        return false;
    if (kind == PLUGIN_COLLECTOR && descriptor->collectors) {
        const eg_collector *row = &descriptor->collectors[index];
        *type = (struct plugin_type){kind,         row->type, {DECLARED_OPTION, row->options},
                                     row->collect, module,    {row}};
    } else if (kind == PLUGIN_NOTIFIER && descriptor->notifiers) {
        const eg_notifier *row = &descriptor->notifiers[index];
        *type = (struct plugin_type){kind,      row->type, {DECLARED_OPTION, row->options},
                                     row->send, module,    {row}};
    } else if (kind == PLUGIN_CENTRE && descriptor->centres) {
        const eg_centre *row = &descriptor->centres[index];
        *type = (struct plugin_type){kind,       row->type, {DECLARED_OPTION, row->options},
                                     row->watch, module,    {row}};
    }
    return type->name != NULL;
}

/* The first type with the name that `nearest` wants. The other names are offered to it. */
static struct plugin_type find_type(const struct eg_module *modules, size_t module_count,
                                    enum plugin_kind kind, struct nearest *nearest) {
    struct plugin_type type;
    for (size_t i = 0; i < module_count; i++) {
        for (size_t j = 0; type_at(&modules[i], kind, j, &type); j++) {
            if (eg_strcasecmp(type.name, nearest->wanted) == 0)
                return type;
            nearest_offer(nearest, type.name);
        }
    }
    return (struct plugin_type){0};
}

static bool is_among(const char *name, const char *const *names) {
    while (*names && eg_strcasecmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

static const char *type_problem(const struct site *site, const struct plugin_type *type) {
    static const char *const other_sources[] = {"default", "file", "eagerctl", NULL};
    struct plugin_type first = find_type(site->modules, site->config->module_count, type->kind,
                                         &(struct nearest){.wanted = type->name});
    if (!plugin_word_is_plain(type->name, strlen(type->name)))
        return "a type is up to 32 letters, digits, '-' and '_'";
    if (first.row != type->row)
        return "an earlier module or row has that type";
    if (!type->has_callback)
        return KINDS[type->kind].callback;
    if (type->kind == PLUGIN_NOTIFIER && type->notifier->per_minute < 0)
        return "its per_minute is negative";
    if (type->kind == PLUGIN_CENTRE && is_among(type->name, other_sources))
        return "that name is another source of settings";
    const char *problem = NULL;
    struct declaration option;
    for (size_t i = 0; !problem && declaration_at(type->options, i, &option); i++)
        problem = is_among(option.row.name, KINDS[type->kind].servers_options)
                      ? BAD_OPTION_NAME
                      : declaration_problem(type->module, type->options, i);
    return problem;
}

static void check_tables(const struct site *site, const struct eg_module *module,
                         struct diagnostics *diag) {
    struct plugin_type type;
    for (enum plugin_kind kind = 0; kind < array_length(KINDS); kind++) {
        for (size_t i = 0; type_at(module, kind, i, &type); i++) {
            const char *problem = type_problem(site, &type);
            if (problem)
                diag_add(diag, module->config->pos, "the %s \"%s\" of module \"%s\": %s",
                         KINDS[kind].noun, type.name, module->descriptor->name, problem);
        }
    }
}

static void print_type(const struct plugin_type *type) {
    printf("%s%s %s%s [OPTION=VALUE]...\n", KINDS[type->kind].directive,
           KINDS[type->kind].before_type, type->name, KINDS[type->kind].after_type);
    struct declaration option;
    for (size_t i = 0; declaration_at(type->options, i, &option); i++)
        printf("\t%s%s%s: %s\n", option.row.name, option.flags & EG_REQUIRED ? ", required" : "",
               option.flags & EG_SECRET ? ", as env:VARIABLE or file:PATH" : "", option.row.help);
    printf("\tModule: %s\n", type->module->descriptor->name);
}

void bindings_print_types(const struct eg_module *module) {
    struct plugin_type type;
    for (enum plugin_kind kind = 0; kind < array_length(KINDS); kind++)
        for (size_t i = 0; type_at(module, kind, i, &type); i++)
            print_type(&type);
}

/* ---- What notifiers and providers tell the server ---- */

int eg_message_refused(eg_message *message) {
    container_of(message, struct send_call, message)->refusals++;
    return EG_EINVAL;
}

void eg_message_retry_after(eg_message *message, long long ms) {
    container_of(message, struct send_call, message)->retry_after_ms = ms;
}

void eg_watch_report(eg_watch *watch, const void *value, size_t size, const char *version) {
    container_of(watch, struct watch_call, watch)->report(value, size, version);
}

void eg_watch_retry_after(eg_watch *watch, long long ms) {
    container_of(watch, struct watch_call, watch)->retry_after_ms = ms;
}

/* ---- Options ---- */

const char *eg_option_value(const eg_options *options, const char *name) {
    const struct plugin_option *option = name ? plugin_find_option(options->plugin, name) : NULL;
    return option ? options->values[option - options->plugin->options] : NULL;
}

bool binding_read_options(struct binding *binding, const struct plugin_config *plugin,
                          bool reads_secrets, struct arena *arena, struct diagnostics *diag) {
    const char **values = must(arena_zalloc(arena, (plugin->option_count + 1) * sizeof *values));
    bool whole = true;
    for (size_t i = 0; i < plugin->option_count; i++) {
        const struct plugin_option *option = &plugin->options[i];
        if (reads_secrets || option->origin == OPTION_WRITTEN)
            whole &= (values[i] = plugin_read_option(plugin, option, arena, diag)) != NULL;
        values[i] = values[i] ? values[i] : "";
    }
    *binding = (struct binding){.options = {plugin, values}};
    return whole;
}

/* How many bytes at the start of `text` are part of a secret; or 0. */
static size_t revealing_size(const struct eg_options *options, const char *text) {
    size_t most = 0;
    for (size_t i = 0; i < options->plugin->option_count; i++) {
        const char *secret = options->values[i];
        size_t size = strnlen(secret, REVEALING_BYTES);
        if (options->plugin->options[i].origin != OPTION_WRITTEN && size > most &&
            strnlen(text, size) == size && memmem(secret, strlen(secret), text, size))
            most = size;
    }
    return most;
}

void binding_mask(const struct binding *binding, const char *text, struct text *masked) {
    bool masking = false;
    for (size_t at = 0, hidden_until = 0; text[at]; at++) {
        size_t end = at + revealing_size(&binding->options, text + at);
        hidden_until = end > hidden_until ? end : hidden_until;
        if (at >= hidden_until)
            text_bytes(masked, text + at, 1);
        else if (!masking)
            text_string(masked, "***");
        masking = at < hidden_until;
    }
}

static void report_unknown_option(const struct plugin_config *plugin, const char *name,
                                  struct declarations options, struct diagnostics *diag) {
    struct nearest nearest = {.wanted = name};
    char memory[512];
    struct text all = TEXT_IN(memory);
    struct declaration each;
    declarations_offer(options, &nearest);
    text_string(&all, "; it has ");
    for (size_t i = 0; declaration_at(options, i, &each); i++)
        text_format(&all, "%s, ", each.row.name);
    for (const char *const *own = KINDS[plugin->kind].servers_options; *own; own++)
        text_format(&all, "%s%s", *own, own[1] ? ", " : "");
    diag_add(diag, plugin->pos, "%s: the type %s has no option \"%s\"%s", plugin->label,
             plugin->type, name,
             nearest_is_typo(&nearest) ? nearest_hint(&nearest) : text_end(&all));
}

static const char *ask_module(const struct plugin_type *type, const struct eg_options *options) {
    const struct plugin_config *plugin = options->plugin;
    const char *problem = NULL;
    if (type->kind == PLUGIN_COLLECTOR && type->collector->check)
        return type->collector->check(options);
    if (type->kind == PLUGIN_NOTIFIER && type->notifier->check)
        return type->notifier->check(options);
    for (size_t i = 0; i < plugin->address_count && type->centre->check && !problem; i++)
        problem = type->centre->check(plugin->addresses[i], plugin->key, options);
    return problem;
}

static bool check_options(const struct binding *binding, const struct plugin_type *type,
                          struct diagnostics *diag) {
    const struct plugin_config *plugin = binding->options.plugin;
    unsigned earlier_errors = diag->count;
    struct declaration each;
    for (size_t i = 0; i < plugin->option_count; i++) {
        const struct plugin_option *given = &plugin->options[i];
        if (!declaration_find(type->options, given->name, &each))
            report_unknown_option(plugin, given->name, type->options, diag);
        else if ((each.flags & EG_SECRET) && given->origin == OPTION_WRITTEN)
            diag_add(diag, plugin->pos,
                     "%s: %s is a secret, so it stays out of the config; write %s=env:VARIABLE or "
                     "%s=file:PATH",
                     plugin->label, each.row.name, each.row.name, each.row.name);
    }
    for (size_t i = 0; declaration_at(type->options, i, &each); i++)
        if ((each.flags & EG_REQUIRED) && !plugin_find_option(plugin, each.row.name))
            diag_add(diag, plugin->pos, "%s lacks %s=%s", plugin->label, each.row.name,
                     each.flags & EG_SECRET ? "env:VARIABLE or file:PATH" : "VALUE");
    if (diag->count > earlier_errors)
        return false;

    char memory[512];
    struct text masked = TEXT_IN(memory);
    current_module = type->module;
    const char *problem = ask_module(type, &binding->options);
    current_module = NULL;
    if (problem)
        binding_mask(binding, problem, &masked);
    return !problem || diag_add(diag, plugin->pos, "%s: %s", plugin->label, text_end(&masked));
}

/* ---- Lines ---- */

static const char *list_types(const struct eg_module *modules, size_t module_count,
                              enum plugin_kind kind, struct text *all) {
    struct plugin_type type;
    for (size_t i = 0; i < module_count; i++)
        for (size_t j = 0; type_at(&modules[i], kind, j, &type); j++)
            text_format(all, "%s%s", all->size ? ", " : "; there are ", type.name);
    text_format(all, "; %s", all->size ? "any other needs its LoadModule" : KINDS[kind].bundled);
    return text_end(all);
}

bool binding_check(struct binding *binding, const struct eg_module *modules, size_t module_count,
                   struct diagnostics *diag) {
    const struct plugin_config *plugin = binding->options.plugin;
    struct nearest nearest = {.wanted = plugin->type};
    struct plugin_type type = find_type(modules, module_count, plugin->kind, &nearest);
    if (type.name && check_options(binding, &type, diag))
        binding->type = type;
    bool all_loaded = true; /* if not, that is the error to report, and not the missing type */
    for (size_t i = 0; i < module_count; i++)
        all_loaded &= modules[i].descriptor != NULL;
    char memory[512];
    if (!type.name && all_loaded)
        diag_add(diag, plugin->pos, "%s: no loaded module has the type \"%s\"%s", plugin->label,
                 plugin->type,
                 nearest_is_typo(&nearest)
                     ? nearest_hint(&nearest)
                     : list_types(modules, module_count, plugin->kind, &TEXT_IN(memory)));
    return binding->type.name != NULL;
}

/* A secret that has gone since the deploy must not keep a crashed server down. */
static struct binding *bind_all(struct site *site, const struct plugin_config *plugins,
                                size_t count, bool reads_secrets, struct diagnostics *diag) {
    struct arena *arena = &site->bindings.arena;
    struct binding *bindings = must(arena_zalloc(arena, (count + 1) * sizeof *bindings));
    struct diagnostics warnings = {0}, *problems = site->is_repeat ? &warnings : diag;
    for (size_t i = 0; i < count; i++) {
        bool is_whole =
            binding_read_options(&bindings[i], &plugins[i], reads_secrets, arena, problems);
        binding_check(&bindings[i], site->modules, site->config->module_count, problems);
        if (!is_whole)
            bindings[i].type = (struct plugin_type){0};
    }
    log_diagnostics(LEVEL_WARN, &warnings);
    diag_free(&warnings);
    return bindings;
}

void bindings_make(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    for (size_t i = 0; i < config->module_count; i++)
        check_tables(site, &site->modules[i], diag);
    site->bindings.centres =
        bind_all(site, config->centres, config->centre_count, site->is_a_check, diag);
    site->bindings.collectors =
        bind_all(site, config->collectors, config->collector_count, true, diag);
    site->bindings.notifiers =
        bind_all(site, config->notifiers, config->notifier_count, site->is_a_check, diag);
}
