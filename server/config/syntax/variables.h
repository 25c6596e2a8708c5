/* The variables that Define and -D set, and the expansion of ${NAME}. */
#pragma once

#include "config/syntax/document.h"

struct variables {
    struct variable *root, *newest;
    const char *module_folder;
};

/* Borrows both strings. A NULL value defines the name for <IfDefine> alone. */
void variables_define(struct variables *variables, struct arena *arena, const char *name,
                      const char *value);
void variables_undefine(struct variables *variables, const char *name);
bool variables_defined(const struct variables *variables, const char *name);
/* The value that Define gave the name, or NULL. */
const char *variables_value(const struct variables *variables, const char *name);

/* Appends `line` to `out` with each ${NAME} replaced. */
bool variables_expand(const struct variables *variables, const char *line, struct buffer *out,
                      struct source_pos pos, struct diagnostics *diag);
