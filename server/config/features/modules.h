/* LoadModule: the name and file of each module. */
#pragma once

#include "config/schema/directive.h"

struct module_config {
    struct source_pos pos;
    const char *name, *path;
};

/* Finds a module's index in config.modules. If no LoadModule has that name, adds an error that
 * names `directive` and returns false. */
bool find_module(struct builder *builder, const char *directive, struct word name, size_t *index);

/* ---- Directives ---- */

void apply_load_module(struct builder *builder, const struct node *node);

/* clang-format off */
static const struct directive module_rows[] = {
    {.name = "LoadModule", .syntax = "NAME FILE", .contexts = IN_SERVER, .extra_words = 1,
     .apply = apply_load_module,
     .help = "Loads a handler module"},
    {0},
};
/* clang-format on */
