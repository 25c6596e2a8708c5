/* A name is looked up among the Defines, then in the environment. */
#include "config/variables.h"

#include "base/must.h"
#include "base/nearest.h"
#include "config/lines.h"

#include <stdlib.h>
#include <string.h>

static const char MODULES_VARIABLE[] = "EAGERD_MODULES";

struct variable {
    const char *name, *value;
    struct variable *next;
};

static const struct variable *find(const struct variables *variables, const char *name) {
    const struct variable *variable = variables->newest;
    while (variable && strcmp(variable->name, name) != 0)
        variable = variable->next;
    return variable;
}

void variables_define(struct variables *variables, struct arena *arena, const char *name,
                      const char *value) {
    if (!value && find(variables, name))
        return;
    struct variable *variable = must(arena_alloc(arena, sizeof *variable));
    *variable = (struct variable){name, value, variables->newest};
    variables->newest = variable;
}

void variables_undefine(struct variables *variables, const char *name) {
    for (struct variable **link = &variables->newest; *link;) {
        if (strcmp((*link)->name, name) == 0)
            *link = (*link)->next;
        else
            link = &(*link)->next;
    }
}

bool variables_defined(const struct variables *variables, const char *name) {
    return find(variables, name) != NULL;
}

static const char *value_of(const struct variables *variables, const char *name, struct place place,
                            struct report *report) {
    const struct variable *variable = find(variables, name);
    const char *value = variable && variable->value ? variable->value : getenv(name);
    if (!value && strcmp(name, MODULES_VARIABLE) == 0)
        value = variables->module_folder;
    if (value)
        return value;

    struct nearest nearest = {.wanted = name};
    nearest_offer(&nearest, MODULES_VARIABLE);
    for (variable = variables->newest; variable; variable = variable->next)
        if (variable->value)
            nearest_offer(&nearest, variable->name);
    report_add(report, place, "${%s} has no value from a Define or from the environment%s", name,
               nearest_hint(&nearest));
    return NULL;
}

bool variables_expand(const struct variables *variables, const char *line, struct buffer *out,
                      struct place place, struct report *report) {
    bool complete = true;
    for (const char *open; out->size <= MAX_CONFIG_LINE_BYTES && (open = strstr(line, "${"));) {
        const char *close = strchr(open, '}');
        if (!close)
            return report_add(report, place, "\"${\" has no closing }");
        char *name = must(strndup(open + 2, (size_t)(close - open) - 2));
        const char *value = value_of(variables, name, place, report);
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
        return report_add(report, place, "with its variables the line is longer than %d bytes",
                          MAX_CONFIG_LINE_BYTES);
    return complete;
}
