/* Explains a directive that neither the core nor a loaded module has. */
#pragma once

#include "base/nearest.h"
#include "config/schema/node.h"

/* The bundled module that has a directive of that name; or NULL. */
const char *directive_bundled_owner(const char *name);

/* The caller may have offered the loaded modules' directives to `nearest`. */
void directive_report_unknown(const struct node *node, struct nearest nearest,
                              struct diagnostics *diag);
