/* Checks the modules' tables of providers, and looks up the names in Require lines. */
#include "servlet/loader/providers.h"

#include "base/must.h"
#include "base/nearest.h"
#include "servlet/loader/site.h"

#include <stdlib.h>

static const char *const BUILT_IN[] = {"all", "local", "ip", "not"};

static const eg_provider *providers_of(const struct eg_module *module) {
    static const eg_provider none = {0};
    const eg_descriptor *descriptor = module->descriptor;
    return descriptor && descriptor->providers ? descriptor->providers : &none;
}

/* The first provider named `nearest->wanted`. Other names are offered to `nearest`, for a hint. */
static struct bound_provider find(const struct site *site, struct nearest *nearest) {
    for (size_t i = 0; i < site->config->module_count; i++) {
        for (const eg_provider *row = providers_of(&site->modules[i]); row->name; row++) {
            if (eg_strcasecmp(row->name, nearest->wanted) == 0)
                return (struct bound_provider){.provider = row, .mount.module = &site->modules[i]};
            nearest_offer(nearest, row->name);
        }
    }
    return (struct bound_provider){0};
}

static void check_row(const struct site *site, const struct eg_module *module,
                      const eg_provider *row, struct diagnostics *diag) {
    struct bound_provider first = find(site, &(struct nearest){.wanted = row->name});
    const char *problem = row->allows ? NULL : "it has no allows function", *other = "";
    if (first.provider && first.provider != row) {
        problem = "that name is taken by module ";
        other = first.mount.module->descriptor->name;
    }
    for (size_t i = 0; i < array_length(BUILT_IN) && !problem; i++)
        if (eg_strcasecmp(row->name, BUILT_IN[i]) == 0)
            problem = "that name is the server's";
    if (problem)
        diag_add(diag, module->config->pos, "the provider \"%s\" of module \"%s\": %s%s", row->name,
                 module->descriptor->name, problem, other);
}

static void bind_line(struct site *site, size_t index, bool all_loaded, struct diagnostics *diag) {
    const struct requirement *line = &site->config->requirements[index];
    struct nearest nearest = {.wanted = line->name.text};
    for (size_t i = 0; i < array_length(BUILT_IN) - 1; i++) /* "not" is only reserved */
        nearest_offer(&nearest, BUILT_IN[i]);
    const struct bound_provider *found = &site->providers[index];
    site->providers[index] = find(site, &nearest);
    if (!found->provider && all_loaded)
        diag_add(diag, line->name.pos,
                 "Require: \"%s\" is neither built in nor a loaded module's provider%s",
                 line->name.text,
                 eg_strcasecmp(line->name.text, "valid-user") == 0 ||
                         eg_strcasecmp(line->name.text, "user") == 0
                     ? "; it needs LoadModule auth_basic"
                     : nearest_hint(&nearest));
    if (!found->provider || !found->provider->check)
        return;
    current_module = found->mount.module;
    const char *problem = found->provider->check(line->words);
    current_module = NULL;
    if (problem)
        diag_add(diag, line->name.pos, "Require %s: %s", line->name.text, problem);
}

void providers_bind(struct site *site, struct diagnostics *diag) {
    const struct config *config = site->config;
    bool all_loaded = true; /* if not, a missing provider is no error of its own */
    site->providers = must(calloc(config->requirement_count + 1, sizeof *site->providers));
    for (size_t i = 0; i < config->module_count; i++) {
        all_loaded &= site->modules[i].descriptor != NULL;
        for (const eg_provider *row = providers_of(&site->modules[i]); row->name; row++)
            check_row(site, &site->modules[i], row, diag);
    }
    for (size_t i = 0; i < config->requirement_count; i++)
        if (config->requirements[i].kind == REQUIRE_PROVIDER)
            bind_line(site, i, all_loaded, diag);
}

const struct eg_module *provider_module_of(const struct site *site,
                                           const struct requirement *line) {
    return site->providers[line - site->config->requirements].mount.module;
}

int eg_ask_before_body(eg_module *module, const char *provider) {
    if (!module_is_setting_up(module))
        return EG_ESTATE;
    struct site *site = module->site;
    const eg_provider *row = providers_of(module);
    while (row->name && (!provider || eg_strcasecmp(row->name, provider) != 0))
        row++;
    if (!row->name) {
        diag_add(site->diag, module->config->pos,
                 "module \"%s\" gave eg_ask_before_body \"%s\", which is none of its providers",
                 module->descriptor->name, provider ? provider : "");
        return EG_EINVAL;
    }
    for (size_t i = 0; i < site->config->requirement_count; i++)
        site->providers[i].precedes_body |= site->providers[i].provider == row;
    return 0;
}
