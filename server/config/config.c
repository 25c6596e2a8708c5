/* Builds a config from a document. */
#include "base/files.h"
#include "base/must.h"
#include "config/apply.h"
#include "config/lines.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_MODULES = 1000
};

struct numbered_name {
    const char *name;
    size_t number;
};

void indexes_add(struct config *config, struct indexes *indexes, size_t index) {
    indexes->items = must(arena_grow(&config->arena, indexes->items, indexes->count, sizeof index));
    indexes->items[indexes->count++] = index;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const struct numbered_name *)a)->name, ((const struct numbered_name *)b)->name);
}

size_t *number_for(struct config *config, void **tree, const char *name) {
    struct numbered_name *entry = must(arena_alloc(&config->arena, sizeof *entry));
    *entry = (struct numbered_name){.name = name};
    return &(*(struct numbered_name **)must(tsearch(entry, tree, by_name)))->number;
}

static void leave_to_the_arena(void *entry) {
    (void)entry;
}

void apply_load_module(struct builder *builder, const struct node *node) {
    struct config *config = builder->config;
    if (same_module_name("ssl", node->words[0]) || same_module_name("http2", node->words[0])) {
        diag_add(builder->diag, node->pos, "TLS and HTTP/2 are built in; remove this line");
        return;
    }
    if (config->module_count == MAX_MODULES) {
        diag_add(builder->diag, node->pos, "there are more than %d modules", MAX_MODULES);
        return;
    }
    for (size_t i = 0; i < config->module_count; i++) {
        const struct module_config *other = &config->modules[i];
        if (same_module_name(other->name, node->words[0])) {
            diag_add(builder->diag, node->pos, "module \"%s\" is already loaded at %s:%u",
                       other->name, other->pos.file, other->pos.line);
            return;
        }
    }
    struct module_config *module = CONFIG_ADD(config, modules, module_count);
    module->pos = node->pos;
    module->name = node->words[0];
    module->path = path_resolve(&config->arena, config->document->root, node->words[1]);
}

void config_build(struct config *config, const struct document *document, struct diagnostics *diag) {
    *config = (struct config){.document = document};
    struct builder builder = {.config = config,
                              .diag = diag,
                              .loads_modules = node_find(document->first, "LoadModule") != NULL};
    diag_add_lines(&config->warnings, document->warnings.lines.data);
    struct node read_timeout = {0};
    split_words(&read_timeout, "RequestReadTimeout " DEFAULT_READ_TIMEOUT, &config->arena, diag);
    apply_read_timeout(&builder, &read_timeout);
    directives_clear(IN_SERVER, config);
    begin_hosts(&builder);
    begin_executors(&builder);

    directives_apply_all(&builder, document->first, IN_SERVER, config);

    directives_fill(&builder, IN_SERVER, config);
    if (!config->spool_dir.text) {
        const char *folder = getenv("TMPDIR");
        config->spool_dir.text = folder && folder[0] == '/' ? folder : "/tmp";
    }
    finish_listens(&builder);
    finish_account(&builder);
    finish_hosts(&builder);
    finish_tls(&builder);
    finish_logs(&builder);
    finish_executors(&builder);
    finish_plugins(&builder);
    finish_locations(&builder);
    tdestroy(builder.labels, leave_to_the_arena);
    tdestroy(builder.log_files, leave_to_the_arena);
    /* After another error, the Listen may be the very line that could not be read. */
    if (diag->count == 0 && !document->is_text && !node_find(document->first, "Listen"))
        diag_add(diag, (struct source_pos){document->file, 0},
                   "there is no Listen directive; add one, such as: Listen 127.0.0.1:8080");
}

void config_free(struct config *config) {
    diag_free(&config->warnings);
    arena_release(&config->arena);
}
