/* Reads LoadModule lines, and finds one by its name. */
#include "base/nearest.h"
#include "config/features/builder.h"

enum {
    MAX_MODULES = 1000
};

/* NULL if no LoadModule has that name. */
static const struct module_config *module_named(const struct config *config, const char *name) {
    for (size_t i = 0; i < config->module_count; i++)
        if (same_module_name(config->modules[i].name, name))
            return &config->modules[i];
    return NULL;
}

void apply_load_module(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    const struct module_config *other = module_named(config, node->words[0]);
    if (same_module_name("ssl", node->words[0]) || same_module_name("http2", node->words[0]))
        diag_add(builder->diag, node->pos, "TLS and HTTP/2 are built in; remove this line");
    else if (!has_room_for(builder, node->pos, config->module_count, MAX_MODULES, "modules"))
        return;
    else if (other)
        diag_add(builder->diag, node->pos, "module \"%s\" is already loaded at %s:%u", other->name,
                 other->pos.file, other->pos.line);
    else
        *CONFIG_ADD(config, modules, module_count) = (struct module_config){
            .pos = node->pos, .name = node->words[0], .path = config_path(config, node->words[1])};
}

bool find_module(struct builder *builder, const char *directive, struct word name, size_t *index) {
    const struct config *config = builder->config;
    struct nearest nearest = {.wanted = name.text};
    const struct module_config *found = module_named(config, name.text);
    if (found) {
        *index = (size_t)(found - config->modules);
        return true;
    }
    for (size_t i = 0; i < config->module_count && !diag_is_full(builder->diag); i++)
        nearest_offer(&nearest, config->modules[i].name);
    return diag_add(builder->diag, name.pos, "%s: no LoadModule has the name \"%s\"%s", directive,
                    name.text,
                    strcmp(name.text, "server-status") == 0
                        ? "; load mod_status.so, and write: SetHandler status"
                        : nearest_hint(&nearest));
}
