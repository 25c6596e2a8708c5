/* The settings that a module declares. The public API has three structs for them: eg_directive,
 * eg_rule and eg_option. Here each becomes a row like the core's, so that all are found, checked
 * and listed by the same code. directives.c, scopes.c and plugins.c then pass the values on. */
#pragma once

#include "base/nearest.h"
#include "servlet/loader/module.h"

#define BAD_OPTION_NAME "an option's name is malformed, or is the server's"

enum declaration_kind {
    DECLARED_DIRECTIVE,
    DECLARED_RULE,
    DECLARED_OPTION,
};

/* One of a module's tables. */
struct declarations {
    enum declaration_kind kind;
    const void *rows; /* of the public struct, up to one without a name; NULL if there are none */
};

struct declaration {
    struct directive row;
    unsigned flags;
    union { /* by the table's kind */
        const eg_directive *directive;
        const eg_rule *rule;
    };
};

/* A module that did not load has neither. */
struct declarations module_directives(const struct eg_module *module);
struct declarations module_rules(const struct eg_module *module);

/* False past the last. */
bool declaration_at(struct declarations table, size_t index, struct declaration *found);
/* In any letter case. False if there is none. */
bool declaration_find(struct declarations table, const char *name, struct declaration *found);
void declarations_offer(struct declarations table, struct nearest *nearest);

/* What is wrong with the declaration itself; or NULL. */
const char *declaration_problem(const struct eg_module *module, struct declarations table,
                                size_t index);
/* Reports what is wrong with the module's directives and with its interceptor. */
bool declarations_check(const struct eg_module *module, struct diagnostics *diag);

/* Reports a line that is misplaced, has too few or too many words, or has a bad number. */
bool declaration_check_line(const struct declaration *declaration, const struct module_line *line,
                            struct diagnostics *diag);

/* Lists the module's directives and rules, for -L. */
void declarations_print(const struct eg_module *module);
