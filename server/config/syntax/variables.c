/* Stores and expands variables. ${NAME} is looked up among the Defines, then in the environment. */
#include "config/syntax/variables.h"

#include "base/must.h"
#include "base/nearest.h"
#include "config/syntax/lines.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const char MODULES_VARIABLE[] = "EAGERD_MODULES";

enum {
    MAX_OFFERED = 1000 /* names tried as a typo's correction; comparing is slow */
};

/* A node of a tree that branches on the name's hash, two bits at a time. It needs no balancing, and
 * no memory outside the arena. */
struct variable {
    const char *name, *value;
    bool is_defined;
    struct variable *branches[4], *older;
};

/* The link that points to the variable, or the NULL link where it would be inserted. */
static struct variable **link_to(struct variable **link, const char *name) {
    uLong hash = crc32_z(0, (const Bytef *)name, strlen(name));
    for (; *link && strcmp((*link)->name, name) != 0; hash >>= 2)
        link = &(*link)->branches[hash & 3];
    return link;
}

static struct variable *find(const struct variables *variables, const char *name) {
    struct variable *root = variables->root;
    return *link_to(&root, name);
}

void variables_define(struct variables *variables, struct arena *arena, const char *name,
                      const char *value) {
    struct variable **link = link_to(&variables->root, name);
    if (!*link) {
        *link = must(arena_alloc(arena, sizeof **link));
        **link = (struct variable){.name = name, .older = variables->newest};
        variables->newest = *link;
    }
    (*link)->is_defined = true;
    if (value)
        (*link)->value = value;
}

void variables_undefine(struct variables *variables, const char *name) {
    struct variable *variable = find(variables, name);
    if (variable) {
        variable->is_defined = false;
        variable->value = NULL;
    }
}

bool variables_defined(const struct variables *variables, const char *name) {
    const struct variable *variable = find(variables, name);
    return variable && variable->is_defined;
}

const char *variables_value(const struct variables *variables, const char *name) {
    const struct variable *variable = find(variables, name);
    return variable ? variable->value : NULL;
}

static const char *value_of(const struct variables *variables, const char *name,
                            struct source_pos pos, struct diagnostics *diag) {
    const struct variable *variable = find(variables, name);
    const char *value = variable && variable->value ? variable->value : getenv(name);
    if (!value && strcmp(name, MODULES_VARIABLE) == 0)
        value = variables->module_folder;
    if (value)
        return value;

    struct nearest nearest = {.wanted = name};
    nearest_offer(&nearest, MODULES_VARIABLE);
    variable = diag_is_full(diag) ? NULL : variables->newest;
    for (int count = 0; variable && count < MAX_OFFERED; variable = variable->older, count++)
        if (variable->value)
            nearest_offer(&nearest, variable->name);
    diag_add(diag, pos, "${%s} has no value from a Define or from the environment%s", name,
             nearest_hint(&nearest));
    return NULL;
}

bool variables_expand(const struct variables *variables, const char *line, struct buffer *out,
                      struct source_pos pos, struct diagnostics *diag) {
    bool complete = true;
    for (const char *open; out->size <= MAX_CONFIG_LINE_BYTES && (open = strstr(line, "${"));) {
        const char *close = strchr(open, '}');
        if (!close)
            return diag_add(diag, pos, "\"${\" has no closing }");
        char *name = must(strndup(open + 2, (size_t)(close - open) - 2));
        const char *value = value_of(variables, name, pos, diag);
        free(name);
        buffer_must_append(out, line, (size_t)(open - line));
        if (value)
            buffer_must_append_string(out, value);
        else
            complete = false;
        line = close + 1;
    }
    buffer_must_append_string(out, line);
    if (out->size > MAX_CONFIG_LINE_BYTES)
        return diag_add(diag, pos, "with its variables the line is longer than %d bytes",
                        MAX_CONFIG_LINE_BYTES);
    return complete;
}
