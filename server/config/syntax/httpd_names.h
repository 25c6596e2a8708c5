/* What eagerd knows about the modules and directives of Apache httpd. */
#pragma once

#include <stdbool.h>

/* Whether two spellings name one module: x, X, x_module and mod_x.c all do. */
bool same_module_name(const char *a, const char *b);

/* Whether httpd has a module of that name, bundled or from a well-known third party. */
bool httpd_has_module(const char *name);
/* Whether eagerd's core does the work of that module of httpd. */
bool httpd_module_is_built_in(const char *name);
/* The bundled module that does the work of that module of httpd; or NULL. */
const char *httpd_module_replacement(const char *name);

/* Whether the directive can deny or redirect a request, in httpd or in eagerd. A section's name
 * starts with '<'. */
bool is_access_rule(const char *name);

/* Whether the directive maps a URL path to a script, a proxy or another folder. If such a line were
 * skipped, the files at that path would be served as they are. */
bool maps_a_path(const char *name);

/* For a directive of httpd that eagerd lacks: what to write instead, or why there is nothing. NULL
 * for any other name. */
const char *httpd_directive_advice(const char *name);

/* The name of the bundled module that defines this directive; or NULL. */
const char *directive_bundled_owner(const char *name);
