/* The directives that interceptors declare: their tables, and the form of a line. */
#pragma once

#include "servlet/loader/module.h"

/* NULL if it has none, or did not load. */
const eg_interceptor *interceptor_of(const struct eg_module *module);

/* Never NULL; a row without a name ends them. */
const eg_rule *rules_of(const struct eg_module *module);
/* In any letter case; NULL if there is none. */
const eg_rule *rules_find(const struct eg_module *module, const char *name);

/* Reports what is wrong with a module's own interceptor. */
bool rules_check_table(const struct eg_module *module, struct diagnostics *diag);
/* Reports a line that is misplaced, or has too few or too many words. */
bool rules_check_line(const eg_rule *rule, const struct module_line *line,
                      struct diagnostics *diag);

/* For -L. */
void rules_print(const struct eg_module *module);
