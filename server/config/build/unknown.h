/* Explains a directive that neither the core nor a loaded module has. */
#pragma once

#include "base/nearest.h"
#include "config/schema/node.h"

/* The name of the bundled module that defines this directive; or NULL. */
const char *directive_bundled_owner(const char *name);

/* Adds the error. To have the loaded modules' directives suggested too, first offer them to
 * `nearest`. */
void directive_report_unknown(const struct node *node, struct nearest nearest,
                              struct diagnostics *diag);
