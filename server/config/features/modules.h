/* LoadModule. */
#pragma once

#include "config/schema/directive.h"

struct module_config {
    struct source_pos pos;
    const char *name, *path;
};

/* Finds the LoadModule line of that name. If there is none, it reports that for `directive`. */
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
